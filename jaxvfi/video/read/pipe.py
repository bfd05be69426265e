"""A video on standard input, which can be read only once."""

import sys
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer

from jaxvfi.errors import UserError
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.opening import open_stream
from jaxvfi.video.read.recording import MARGIN_SECONDS, Recording, demux, packet_time


class PipedRecording(Recording):
    """The first bytes are kept, so that the header and the first frames can be looked at again and again."""

    is_piped = True
    rate_samples = (12,)

    def __init__(self) -> None:
        if sys.stdin.isatty():
            raise UserError("Standard input is a terminal; pipe a video into it.")
        self._head = bytearray()
        self._is_next_last = self._is_under_way = self._has_ended = False
        self._others: deque[tuple[int, av.Packet]] = deque()
        self._keeps_from: Fraction | None = None
        super().__init__(Path("standard input"))

    def keep_tracks(self, start: Fraction) -> None:
        self._keeps_from = start - MARGIN_SECONDS

    def begin(self) -> None:
        self._is_next_last = True

    def end(self) -> None:
        self._has_ended = True

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        is_last, self._is_next_last = self._is_next_last, False
        reader = _Replay(self._head, grows=not (is_last or self._is_under_way), goes_on=is_last)
        self._is_under_way |= is_last
        with open_stream(reader, self.path) as container:
            yield container

    def video_packets(
        self, container: InputContainer, seek: Fraction | None, damage: Damage
    ) -> Iterator[av.Packet]:
        for packet in demux(container, (), damage):
            if packet.stream.index == self.main:
                yield packet
            elif (
                self._is_under_way
                and self._keeps_from is not None
                and packet_time(packet) >= self._keeps_from
            ):
                self._others.append((packet.stream.index, packet))

    def track_packets(
        self, container: InputContainer, indices: Sequence[int], start: Fraction
    ) -> Iterator[av.Packet | None]:
        while self._others or not self._has_ended:
            if not self._others:
                yield None
            elif (waiting := self._others.popleft())[0] in indices:
                # The container that it was read from may be closed by now.
                index, packet = waiting
                packet.stream = container.streams[index]
                yield packet

    def _examine(self, container: InputContainer, seconds: float) -> None:
        """Nothing is known of what is to come."""


class _Replay:
    def __init__(self, head: bytearray, grows: bool, goes_on: bool) -> None:
        self._head, self._grows, self._goes_on, self._position = head, grows, goes_on, 0

    def read(self, size: int) -> bytes:
        if self._position < len(self._head):
            content = bytes(self._head[self._position : self._position + size])
        else:
            content = sys.stdin.buffer.read(size) if self._grows or self._goes_on else b""
            self._head += content * self._grows
        self._position += len(content)
        return content
