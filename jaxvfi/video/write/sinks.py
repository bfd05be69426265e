"""Where frames go. Each kind of output gathers pieces in a work folder, then makes the result from them."""

import io
from abc import ABC, abstractmethod
from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.write import segments
from jaxvfi.video.write.codecs import Encoding
from jaxvfi.video.write.containers import CONTAINERS, ContainerKind
from jaxvfi.video.write.encoder_choice import choose_encoder
from jaxvfi.video.write.muxing import mux
from jaxvfi.video.write.not_kept import file_losses, picture_losses
from jaxvfi.video.write.tracks.carrying import Tracks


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
        kind = self._container(source, output, wishes)
        self.rate = timing.output_rate(source.rate)
        if kind.max_rate and self.rate > kind.max_rate:
            raise UserError(f"{output}: {kind.name} holds at most {kind.max_rate} frames a second")
        self._encoder = encoder = choose_encoder(kind, source.picture, self.rate, wishes, source.codec)
        self.name, self.panel = f"{encoder.codec.name}, {encoder.panel.pixel_format}", encoder.panel
        time_map = source.time_map(timing, self.rate)
        self._source, self._time_map = source, time_map
        self._holder = f"{encoder.codec.name} in {kind.name}"
        self.notes = picture_losses(source, self.panel, self._holder)
        try:
            tracks = mux(trial := io.BytesIO(), encoder, encoder.trial(), source, time_map, is_rehearsal=True)
        except (av.FFmpegError, ValueError) as error:
            raise UserError(
                f"{output}: {kind.name} cannot hold {encoder.codec.name} with these tracks ({error})"
            ) from error
        trial.seek(0)
        self._name_losses(trial, tracks, is_trial=True)

    def finished_frames(self, work: Path) -> int:
        return segments.finished_frames(work)

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        segments.write_segments(work, self._encoder, frames, first_index)

    def finish(self, work: Path, output: Path) -> None:
        result = work / "result"
        tracks = mux(result, self._encoder, segments.read_segments(work), self._source, self._time_map)
        self._name_losses(result, tracks)
        result.replace(output)

    def _container(self, source: Source, output: Path, wishes: Encoding) -> ContainerKind:
        return CONTAINERS[output.suffix.lower()]

    def _name_losses(self, written: Path | BinaryIO, tracks: Tracks | None, is_trial: bool = False) -> None:
        notes, carried = tracks.notes if tracks else [], tracks.carried if tracks and not is_trial else {}
        lost = file_losses(
            self._source, written, self._encoder.picture, self._time_map, carried, self._holder
        )
        self.notes = list(dict.fromkeys(self.notes + notes + lost))
