"""A video file's packets, on its one clock."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from fractions import Fraction
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags

from jaxvfi.errors import UserError
from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.clock import FileClock
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.opening import check_frame_size, main_stream, open_container
from jaxvfi.video.read.rates import usual_rate
from jaxvfi.video.read.truncation import count_matroskas, is_truncated

MARGIN_SECONDS = 60
"""How far from the part in use to read: tracks are interleaved loosely, and a subtitle can begin early."""

_JOINABLE = frozenset({"flv", "nut", "asf"})
_MOST_ERRORS = 100
_LONGEST_GROUP = 2000
_LONGEST_CLUSTER_HEADER = 256


class Recording:
    is_piped = False
    rate_samples: tuple[int, ...] = (60, 1000)

    def __init__(self, path: Path, seconds: float = math.inf) -> None:
        """Only the first `seconds` will be used."""
        self.path, self.clock = path, FileClock()
        with self.open() as container:
            if not (container.streams or self.is_piped) and is_truncated(
                path, container.format.name.split(",")[0]
            ):
                raise UserError(f"{path}: it is truncated, and has lost its index")
            stream = main_stream(container, path)
            check_frame_size(path, stream.codec_context.height, stream.codec_context.width)
            self.format, self.main = container.format.name.split(",")[0], stream.index
            self.may_leap = bool(container.format.flags & Flags.ts_discont.value)  # type: ignore[operator]
            self.is_truncated = self.is_surveyed = False
            self._examine(container, seconds + MARGIN_SECONDS)
        with self.open() as container:
            stream = main_stream(container, path)
            self.rate = usual_rate(stream, self._video(container, Damage(path)), self.rate_samples)

    def open(self) -> AbstractContextManager[InputContainer]:
        return open_container(self.path)

    def keep_tracks(self, start: Fraction) -> None:
        """For a pipe: `track_packets` will be asked for."""

    def begin(self) -> None:
        """For a pipe: the next `open` is the one that reads to the end."""

    def end(self) -> None:
        """For a pipe: no more of the picture will be read."""

    def video_packets(
        self, container: InputContainer, seek: Fraction | None, damage: Damage
    ) -> Iterator[av.Packet]:
        """From a key frame that should lie at or before `seek`."""
        stream = container.streams[self.main]
        tick = None if seek is None else math.floor(seek / fraction(stream.time_base))
        if tick is not None and not self.is_surveyed:
            with suppress(av.FFmpegError):
                container.seek(tick, stream=stream)
        packets = self._video(container, damage)
        return _from_key_frame(packets, tick) if tick is not None and self.is_surveyed else packets

    def track_packets(
        self, container: InputContainer, indices: Sequence[int], start: Fraction
    ) -> Iterator[av.Packet | None]:
        """Those of the other tracks, from well before `start`. None means that the next has not come yet."""
        if start > MARGIN_SECONDS and not self.is_surveyed:
            with suppress(av.FFmpegError):
                container.seek(int((start - MARGIN_SECONDS) * av.time_base))
        return self.clock.restamp(demux(container, indices, Damage(self.path)))

    def _examine(self, container: InputContainer, seconds: float) -> None:
        self.is_truncated = is_truncated(self.path, self.format)
        parts = count_matroskas(self.path) if self.format == "matroska" else 1
        self.is_surveyed = self.may_leap or self.format in _JOINABLE or parts != 1
        if self.is_surveyed:
            packets = demux(container, (), Damage(self.path))
            self.clock = FileClock.survey(packets, self.main, self.may_leap, seconds)
            self.is_truncated |= self.clock.stops_short
        if parts and self.clock.end is not None and parts > self.clock.joins + 1:
            raise UserError(
                f"{self.path}: FFmpeg cannot read all {parts} Matroska files that are joined in it; "
                "join them with its concat demuxer"
            )

    def _video(self, container: InputContainer, damage: Damage) -> Iterator[av.Packet]:
        if self.format != "matroska" or self.clock.joins:
            return self.clock.restamp(demux(container, [self.main], damage))
        packets = _noting_holes(demux(container, (), damage), damage)
        return (packet for packet in packets if packet.stream.index == self.main)


def demux(container: InputContainer, indices: Sequence[int], damage: Damage) -> Iterator[av.Packet]:
    """The packets of these tracks, or of all, past whatever cannot be read."""
    streams = [container.streams[index] for index in indices] or list(container.streams)
    errors, last = 0, None
    while errors < _MOST_ERRORS:
        try:
            for packet in container.demux(streams):
                # An empty one repeats a frame or ends the track.
                if packet.size:
                    if errors:
                        damage.at(packet_time(last or packet))
                    errors, last = 0, packet
                    yield packet
            break
        except IndexError:
            break  # PyAV's way to end, if a track has appeared since the file was opened.
        except av.FFmpegError:
            errors += 1
    if errors:
        damage.stops_short()


def packet_time(packet: av.Packet) -> Fraction:
    return ((packet.pts or 0) if packet.dts is None else packet.dts) * fraction(packet.time_base)


def _noting_holes(packets: Iterable[av.Packet], damage: Damage) -> Iterator[av.Packet]:
    """The Matroska demuxer passes over damage without a sign, so the bytes are counted."""
    end, time, position = math.inf, Fraction(0), None
    for packet in packets:
        if packet.pos is not None:
            if packet.pos > end + _LONGEST_CLUSTER_HEADER and packet_time(packet) > time + Fraction(1, 10):
                damage.at(time)
            size = packet.size + sum(extra.data_size for extra in packet.iter_sidedata())
            end = (end if packet.pos == position else packet.pos) + size
            time, position = (packet.pts or 0) * fraction(packet.time_base), packet.pos
        yield packet


def _from_key_frame(packets: Iterator[av.Packet], tick: int) -> Iterator[av.Packet]:
    group: list[av.Packet] = []
    for packet in packets:
        stamp = packet.dts if packet.pts is None else packet.pts
        if packet.is_keyframe and stamp is not None and stamp <= tick:
            group.clear()
        group.append(packet)
        if (stamp is not None and stamp > tick) or len(group) > _LONGEST_GROUP:
            break
    yield from group
    group.clear()
    yield from packets
