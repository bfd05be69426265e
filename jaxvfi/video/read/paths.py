"""What the paths that a user gives stand for: a video, a folder of frames, or images."""

from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.reporting import Reporter
from jaxvfi.video.numbering import Numbering
from jaxvfi.video.read.image_files import FRAME_SUFFIXES
from jaxvfi.video.read.image_source import open_folder, open_images, open_sequence
from jaxvfi.video.read.source import Source
from jaxvfi.video.read.video_source import open_video
from jaxvfi.video.read.webp import is_animated_webp, open_webp
from jaxvfi.video.retime.options import Timing

PathName = str | PathLike[str]


def as_paths(source: PathName | Sequence[PathName]) -> list[Path]:
    return [Path(name) for name in ([source] if isinstance(source, str | PathLike) else source)]


def open_source(paths: list[Path], timing: Timing, reporter: Reporter, strict: bool = False) -> Source:
    are_images = [path.suffix.lower() in FRAME_SUFFIXES for path in paths]
    if len(paths) != 1:
        if not paths or not all(are_images):
            raise UserError("Give videos, one folder of frames, or two or more images.")
        source = open_images(paths, timing, reporter)
        return replace(source, is_pair=len(paths) == 2 and source.expected_end == 2 / source.rate)
    (path,) = paths
    if numbering := Numbering.of(path):
        if not (frames := list(numbering.existing().values())):
            raise UserError(f"{path}: no file has such a name")
        return open_sequence(frames, timing, reporter)
    if path.is_dir() and str(path) != "-":
        return open_folder(path, timing, reporter)
    is_webp = is_animated_webp(path)
    # These can be animated, and FFmpeg reads both kinds.
    if are_images[0] and not is_webp and path.suffix.lower() not in (".png", ".gif", ".avif"):
        return open_images(paths, timing, reporter)
    if timing.input_fps:
        raise UserError(f"{path}: --input-fps is for images; a video has its own timestamps")
    return (open_webp if is_webp else open_video)(path, timing, strict)
