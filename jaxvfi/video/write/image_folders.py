"""Frames as numbered images in a folder that may hold other files, which are never touched."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame
from jaxvfi.video.numbering import Numbering
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.write.codecs import Encoding
from jaxvfi.video.write.image_files import IMAGE_KINDS, ImageKind, is_own_frame, write_frame
from jaxvfi.video.write.not_kept import image_losses, picture_losses
from jaxvfi.video.write.sinks import Sink


class ImageSink(Sink):
    """Each frame is gathered as an image, under the name that `numbering` gives it."""

    def _settle(
        self, source: Source, timing: Timing, kind: ImageKind, numbering: Numbering, first: int
    ) -> None:
        self.name, self._numbering, self._first_number = kind.name, numbering, first
        self.rate, self.panel = timing.output_rate(source.rate), kind.fitted(source.picture)
        self.notes = picture_losses(source, self.panel, self.name) + image_losses(source, self.name)

    def finished_frames(self, work: Path) -> int:
        return len(self._gathered(work))

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        for index, frame in enumerate(frames, first_index):
            write_frame(self._path(work, index), frame, self.panel, marked=True)

    def _path(self, work: Path, index: int) -> Path:
        return work / "frames" / self._numbering.name(self._first_number + index)

    def _gathered(self, work: Path) -> list[Path]:
        return list(
            itertools.takewhile(Path.exists, (self._path(work, index) for index in itertools.count()))
        )


class FolderSink(ImageSink):
    """A pattern counts on from the source's first number, and a plain folder from 0."""

    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        pattern = Numbering.of(output)
        numbering = pattern or _plain_numberings(output)[bool(source.picture.peak)]
        kind = IMAGE_KINDS[Path(numbering.name(0)).suffix.lower()]
        if wishes != Encoding(compare=wishes.compare):
            raise UserError(
                f"{output}: --codec, --quality and other encoder settings do not apply to {kind.name}"
            )
        self._settle(source, timing, kind, numbering, source.first_number if pattern else 0)
        if source.expected_end is not None:
            self._check_names(source.timeline(timing, self.rate).count(source.expected_end))

    def finish(self, work: Path, output: Path) -> None:
        folder = self._numbering.folder.resolve()
        if folder.exists():
            paths = self._gathered(work)
            self._check_names(len(paths))
            for old in filter(is_own_frame, frames_at(output)):
                old.unlink()
            for path in reversed(paths):
                path.replace(folder / path.name)
            return
        for leftover in (work / "frames").glob(".*"):
            leftover.unlink()
        (work / "frames").replace(folder)

    def _check_names(self, count: int) -> None:
        for number, path in self._numbering.existing().items():
            if 0 <= number - self._first_number < count and not is_own_frame(path):
                raise UserError(
                    f"{path}: it is in the way of a frame, and no earlier job marked it as its own; move it"
                )


def frames_at(output: Path) -> list[Path]:
    """The files that are named as frames of this folder or pattern would be."""
    numberings = [pattern] if (pattern := Numbering.of(output)) else _plain_numberings(output)
    return [path for numbering in numberings for path in numbering.existing().values()]


def _plain_numberings(folder: Path) -> list[Numbering]:
    """For integers and for floating point."""
    return [Numbering(folder, "", 8, suffix) for suffix in (".png", ".exr")]
