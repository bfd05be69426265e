"""Frames as numbered images in a folder that may hold other files, which are never touched."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.write.encoding import Encoding
from jaxvfi.video.write.image_files import IMAGE_KINDS, is_own_frame, write_frame
from jaxvfi.video.write.losses import image_losses, picture_losses
from jaxvfi.video.write.sinks import Sink


class FolderSink(Sink):
    name = "PNG"
    kind = IMAGE_KINDS[".png"]

    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        if wishes != Encoding(compare=wishes.compare):
            raise UserError(f"{output}: --codec, --quality and --preset do not apply to {self.name}")
        self.rate, self.panel = timing.output_rate(source.rate), self.kind.fitted(source.picture)
        self.notes = picture_losses(source, self.panel, self.name) + image_losses(source, self.name)
        if source.expected_end is not None:
            _check_names(output, source.timeline(timing, self.rate).count(source.expected_end))

    def finished_frames(self, work: Path) -> int:
        return len(frame_paths(work))

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        for index, frame in enumerate(frames, first_index):
            write_frame(_frame_path(work, index), frame, self.panel, marked=True)

    def finish(self, work: Path, output: Path) -> None:
        if output.exists():
            paths = frame_paths(work)
            _check_names(output, len(paths))
            for old in frames_in(output):
                old.unlink()
            for path in reversed(paths):
                path.replace(output / path.name)
            return
        for leftover in (work / "frames").glob(".*"):
            leftover.unlink()
        (work / "frames").replace(output)


def frames_in(folder: Path) -> list[Path]:
    """The frames that an earlier job wrote to this folder."""
    return [path for path in _numbered(folder) if is_own_frame(path)]


def frame_paths(work: Path) -> list[Path]:
    return list(itertools.takewhile(Path.exists, (_frame_path(work, index) for index in itertools.count())))


def _numbered(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if re.fullmatch(r"\d{8}\.png", path.name))


def _check_names(folder: Path, count: int) -> None:
    for path in _numbered(folder) if folder.is_dir() else ():
        if int(path.stem) < count and not is_own_frame(path):
            raise UserError(
                f"{path}: it is in the way of a frame, and no earlier job marked it as its own; move it"
            )


def _frame_path(work: Path, index: int) -> Path:
    return work / "frames" / f"{index:08d}.png"
