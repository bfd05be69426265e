"""Where frames go. Each kind of output gathers pieces in a work folder, then makes the result from them."""

import io
import itertools
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av

from jaxvfi.errors import UserError
from jaxvfi.images import write_image
from jaxvfi.inference.formats import Frame
from jaxvfi.video.pixels.colour import HDR_TRANSFERS
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.opening import open_container
from jaxvfi.video.read.sources import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write import segments
from jaxvfi.video.write.containers import CONTAINERS
from jaxvfi.video.write.encoding import Encoding, choose_encoder
from jaxvfi.video.write.gif import MAX_GIF_RATE, write_gif
from jaxvfi.video.write.muxing import mux


class Sink(ABC):
    """Making one settles everything that could go wrong with codecs and tracks."""

    name: str
    panel: Picture
    """What `write` takes; or two of them side by side, in a comparison."""
    rate: Fraction
    notes: list[str]

    @abstractmethod
    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None: ...

    @abstractmethod
    def finished_frames(self, work: Path) -> int: ...

    @abstractmethod
    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None: ...

    @abstractmethod
    def finish(self, work: Path, output: Path) -> None:
        """Put the whole result under its final name."""


class VideoSink(Sink):
    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        kind = CONTAINERS[output.suffix.lower()]
        self.rate = timing.output_rate(source.rate)
        if kind.max_rate and self.rate > kind.max_rate:
            raise UserError(f"{output}: {kind.name} holds at most {kind.max_rate} frames a second")
        self._encoder = encoder = choose_encoder(kind, source.picture, self.rate, wishes, source.codec)
        self.name, self.panel = f"{encoder.codec.name}, {encoder.panel.pixel_format}", encoder.panel
        time_map = TimeMap(
            source.origin, source.timeline(timing, self.rate).stop, timing.slowmo, timing.start > 0
        )
        self._tracks = (source.files[0] if source.codec else None, time_map, source.begin)
        self.notes = _picture_notes(source.picture, self.panel, f"{encoder.codec.name} in {kind.name}")
        if source.picture.hdr and not encoder.codec.holds_hdr:
            self.notes.append("Left out: the static HDR metadata; --codec hevc or av1 keeps it.")
        try:
            self.notes += mux(io.BytesIO(), encoder, None, *self._tracks)
        except (av.FFmpegError, ValueError) as error:
            raise UserError(f"{output}: {kind.name} cannot hold these tracks ({error})") from error

    def finished_frames(self, work: Path) -> int:
        return segments.finished_frames(work)

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        segments.write_segments(work, self._encoder, frames, first_index)

    def finish(self, work: Path, output: Path) -> None:
        result = work / "result"
        notes = mux(result, self._encoder, segments.read_segments(work), *self._tracks)
        self.notes += [note for note in notes if note not in self.notes]
        result.replace(output)


class FolderSink(Sink):
    name = "PNG"

    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        if wishes != Encoding(compare=wishes.compare):
            raise UserError(f"{output}: --codec, --quality and --preset do not apply to {self.name}")
        self.rate, self.panel = timing.output_rate(source.rate), self._panel(source.picture)
        self.notes = _picture_notes(source.picture, self.panel, self.name)
        if source.picture.transfer in HDR_TRANSFERS:
            self.notes.append(f"Left out: the HDR tags; {self.name} keeps the values without tone mapping.")
        if source.codec:
            with open_container(source.files[0]) as container:
                kinds = sorted({stream.type for stream in container.streams} & {"audio", "subtitle"})
            self.notes += [f"Left out: the {kind} tracks; {self.name} cannot hold them." for kind in kinds]

    def finished_frames(self, work: Path) -> int:
        return len(_frame_paths(work))

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        for index, frame in enumerate(frames, first_index):
            write_image(_frame_path(work, index), frame)

    def finish(self, work: Path, output: Path) -> None:
        if output.exists():
            # Whatever else the folder holds stays.
            for old in frames_in(output):
                old.unlink()
            for path in reversed(_frame_paths(work)):
                path.replace(output / path.name)
            return
        for leftover in (work / "frames").glob(".*"):
            leftover.unlink()
        (work / "frames").replace(output)

    def _panel(self, picture: Picture) -> Picture:
        return picture.as_image()


class GifSink(FolderSink):
    name = "GIF"

    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        super().__init__(source, output, timing, wishes)
        if self.rate > MAX_GIF_RATE:
            self.rate = MAX_GIF_RATE
            self.notes.append(f"The rate is {MAX_GIF_RATE} frames a second, the most at which a GIF plays.")

    def finish(self, work: Path, output: Path) -> None:
        write_gif(work / "result", _frame_paths(work), self.rate)
        (work / "result").replace(output)

    def _panel(self, picture: Picture) -> Picture:
        return replace(picture.as_image(), depth=8)


def frames_in(folder: Path) -> list[Path]:
    """The files that an earlier output to this folder would have left."""
    return [path for path in folder.iterdir() if re.fullmatch(r"\d{8}\.png", path.name)]


def _frame_path(work: Path, index: int) -> Path:
    return work / "frames" / f"{index:08d}.png"


def _frame_paths(work: Path) -> list[Path]:
    return list(itertools.takewhile(Path.exists, (_frame_path(work, index) for index in itertools.count())))


def _picture_notes(source: Picture, target: Picture, holder: str) -> list[str]:
    notes = []
    if source.alpha and not target.alpha:
        notes.append(f"Left out: alpha, which {holder} cannot hold; the picture is laid over black.")
    if target.depth < source.depth:
        notes.append(f"The depth falls from {source.depth} to {target.depth} bits for {holder}.")
    if source.aspect != 1 and target.aspect == 1:
        notes.append(f"Stretched to square pixels, {target.width}x{target.height}, for {holder}.")
    return notes
