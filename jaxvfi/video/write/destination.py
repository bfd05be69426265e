"""What an output path asks for, and whether it may be written."""

import os
from collections.abc import Sequence
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.video.read.sources import PathName
from jaxvfi.video.write.containers import CONTAINERS
from jaxvfi.video.write.folders import FolderSink, frames_in
from jaxvfi.video.write.gif import GifSink
from jaxvfi.video.write.sinks import Sink, VideoSink
from jaxvfi.video.write.workspace import work_folder


def sink_class(output: PathName) -> type[Sink]:
    path = Path(output)
    if os.fspath(output) == "-":
        raise UserError("-: cannot write to standard output; name a file")
    if path.suffix.lower() in CONTAINERS or path.suffix.lower() == ".gif":
        if path.is_dir():
            raise UserError(f"{path}: it is a folder")
        return GifSink if path.suffix.lower() == ".gif" else VideoSink
    if not path.suffix or path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        if path.exists() and not path.is_dir():
            raise UserError(f"{path}: it is not a folder, and has no video suffix")
        return FolderSink
    raise UserError(
        f"{path}: cannot write '{path.suffix}'; use {', '.join(CONTAINERS)}, .gif, or a final / for a folder"
    )


def check_destination(output: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    if not output.exists():
        return
    replaced = {path.resolve() for path in frames_in(output)} if output.is_dir() else set()
    if any(path.resolve() in replaced or (path.exists() and output.samefile(path)) for path in inputs):
        raise UserError(f"{output}: it is the input, which is never overwritten")
    if not (output.is_file() or output.is_dir()):
        raise UserError(f"{output}: not a plain file")
    if not overwrite and (output.is_file() or any(path != work_folder(output) for path in output.iterdir())):
        raise UserError(f"{output}: it exists already; pass --overwrite to replace it")
