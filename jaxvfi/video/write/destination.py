"""What an output path asks for, and whether it may be written."""

import os
from collections.abc import Sequence
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.video.numbering import Numbering
from jaxvfi.video.read.paths import PathName
from jaxvfi.video.write.animations import ANIMATION_SINKS
from jaxvfi.video.write.containers import CONTAINERS
from jaxvfi.video.write.image_files import IMAGE_KINDS
from jaxvfi.video.write.image_folders import FolderSink, frames_at
from jaxvfi.video.write.one_pass import OnePassSink, PipeSink
from jaxvfi.video.write.sinks import Sink, VideoSink
from jaxvfi.video.write.workspace import work_folder


def sink_class(output: PathName, is_input_piped: bool) -> type[Sink]:
    path, suffix = Path(output), Path(output).suffix.lower()
    if os.fspath(output) == "-":
        return PipeSink
    if Numbering.of(path):
        return FolderSink
    if suffix in CONTAINERS or suffix in ANIMATION_SINKS:
        if path.is_dir():
            raise UserError(f"{path}: it is a folder")
        return ANIMATION_SINKS.get(suffix) or (OnePassSink if is_input_piped else VideoSink)
    if suffix in IMAGE_KINDS:
        raise UserError(
            f"{path}: one image holds only the middle of two images; "
            f"name a folder or a pattern such as %04d{suffix} for more"
        )
    if not path.suffix or path.is_dir() or os.fspath(output).endswith(("/", os.sep)):
        if path.exists() and not path.is_dir():
            raise UserError(f"{path}: it is not a folder, and has no video suffix")
        return FolderSink
    raise UserError(
        f"{path}: cannot write '{path.suffix}'; "
        f"use {', '.join([*CONTAINERS, *ANIMATION_SINKS])}, or a final / for a folder"
    )


def check_destination(output: Path, inputs: Sequence[Path], overwrite: bool) -> None:
    if str(output) == "-":
        return
    frames = frames_at(output)
    replaced = {path.resolve() for path in frames}
    if Numbering.of(output):
        if any(path.resolve() in replaced for path in inputs):
            raise UserError(f"{output}: it is the input, which is never overwritten")
        if frames and not overwrite:
            raise UserError(f"{frames[0]}: it exists already; pass --overwrite to replace it")
    if not output.exists():
        return
    if any(path.resolve() in replaced or (path.exists() and output.samefile(path)) for path in inputs):
        raise UserError(f"{output}: it is the input, which is never overwritten")
    if not (output.is_file() or output.is_dir()):
        raise UserError(f"{output}: not a plain file")
    if not overwrite and (output.is_file() or any(path != work_folder(output) for path in output.iterdir())):
        raise UserError(f"{output}: it exists already; pass --overwrite to replace it")
