"""Video that is encoded and put together in one pass, because it comes from a pipe or goes to one."""

import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.write.codecs import Encoding
from jaxvfi.video.write.containers import STREAM_FORMATS, ContainerKind
from jaxvfi.video.write.muxing import mux
from jaxvfi.video.write.sinks import VideoSink


class OnePassSink(VideoSink):
    def __init__(self, source: Source, output: Path, timing: Timing, wishes: Encoding) -> None:
        super().__init__(source, output, timing, wishes)
        if source.recording:
            source.recording.keep_tracks(source.origin)

    def finished_frames(self, work: Path) -> int:
        return 0

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        self._mux(work / "result", frames)

    def finish(self, work: Path, output: Path) -> None:
        self._name_losses(work / "result", self._tracks)
        (work / "result").replace(output)

    def _mux(self, target: Any, frames: Iterator[Frame]) -> None:
        with closing(self._encoder.encode(frames)) as packets:
            self._tracks = mux(target, self._encoder, packets, self._source, self._time_map)


class PipeSink(OnePassSink):
    """Standard output. If its reader goes away, `write` raises `BrokenPipeError`."""

    def write(self, work: Path, frames: Iterator[Frame], first_index: int) -> None:
        pipe = _Pipe()

        def while_open() -> Iterator[Frame]:
            for frame in frames:
                pipe.check()
                yield frame

        self._mux(pipe, while_open())
        pipe.check()

    def finish(self, work: Path, output: Path) -> None:
        self.notes += self._tracks.notes if self._tracks else []

    def _container(self, source: Source, output: Path, wishes: Encoding) -> ContainerKind:
        """That of a piped input; or else Y4M if it holds everything."""
        if sys.stdout.isatty():
            raise UserError("Standard output is a terminal; pipe the video into a program or a file.")
        if wishes.format:
            if wishes.format not in STREAM_FORMATS:
                raise UserError(f"--format must be y4m, nut or matroska, not '{wishes.format}'.")
            return STREAM_FORMATS[wishes.format]
        recording, tracks = source.recording, 1
        if recording:
            if recording.is_piped and recording.format in ("nut", "matroska"):
                return STREAM_FORMATS[recording.format]
            with recording.open() as container:
                tracks = len(container.streams)
        is_plain = tracks == 1 and not source.picture.alpha and wishes.codec in (None, "raw", "rawvideo")
        return STREAM_FORMATS["y4m" if is_plain else "matroska" if wishes.codec else "nut"]


class _Pipe:
    """It cannot seek, and keeps errors for later: PyAV prints those that are raised inside FFmpeg's calls."""

    def __init__(self) -> None:
        self._error: OSError | None = None

    def write(self, content: bytes) -> int:
        try:
            if not self._error:
                sys.stdout.buffer.write(content)
                sys.stdout.buffer.flush()
        except OSError as error:
            self._error = error
        return len(content)

    def check(self) -> None:
        if self._error:
            raise self._error
