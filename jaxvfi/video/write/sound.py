"""Sound tracks: copied where they can be, or else stretched at their own pitch and encoded again."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer

from jaxvfi.video.filtering import FilterChain
from jaxvfi.video.ratios import fraction
from jaxvfi.video.retime.time_map import TimeMap

_BITS_PER_CHANNEL = 96_000
_PRIMING_SECONDS = 0.05
_MAX_CHANNELS = {"ac3": 6}


class _Stamps:
    """Increasing times for a track's packets, even where the clock starts again in joined recordings."""

    def __init__(self, tick: Fraction) -> None:
        self._tick = tick
        self._last: int | None = None
        self._next = self._jump = 0

    def of(self, packet: av.Packet) -> int:
        pts = self._next if packet.pts is None else packet.pts + self._jump
        if self._last is not None:
            if (self._last - pts) * self._tick > 1:
                self._jump, pts = self._jump + self._next - pts, self._next
            pts = max(pts, self._last + 1)
        self._last, self._next = pts, pts + (packet.duration or 0)
        return pts


class CopiedSound:
    def __init__(self, source: av.AudioStream, output: OutputContainer, time_map: TimeMap) -> None:
        self.stream = output.add_stream_from_template(source)
        self._time_map, self._tick = time_map, fraction(source.time_base)
        self._stamps = _Stamps(self._tick)

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        if not packet.size:
            return
        time_map, stamp = self._time_map, self._stamps.of(packet)
        pts = stamp - round(time_map.origin / self._tick)
        primes = not time_map.trims_start and (pts + (packet.duration or 0)) * self._tick > -_PRIMING_SECONDS
        if (pts >= 0 or primes) and (time_map.stop is None or stamp * self._tick < time_map.stop):
            packet.pts = packet.dts = pts
            packet.stream = self.stream
            yield packet


class ConvertedSound:
    def __init__(
        self, source: av.AudioStream, output: OutputContainer, time_map: TimeMap, encoder: str
    ) -> None:
        self._decoder, self._time_map = source.codec_context, time_map
        rate = self._decoder.sample_rate
        self._rate = rate if rate in (av.Codec(encoder, "w").audio_rates or [rate]) else 48_000
        channels = min(self._decoder.layout.nb_channels, _MAX_CHANNELS.get(encoder, 8))
        self.stream: Any = output.add_stream(encoder, self._rate, bit_rate=_BITS_PER_CHANNEL * channels)
        self._encoder: Any = self.stream.codec_context
        self._encoder.layout = f"{channels}c"  # type: ignore[union-attr]
        self._chain: FilterChain | None = None
        self._shape: tuple[object, ...] = ()
        self._stamps = _Stamps(fraction(source.time_base))
        self._samples = 0
        self._source_end = time_map.origin

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        """An empty packet ends the track."""
        if packet.size:
            packet.pts = packet.dts = self._stamps.of(packet)
        for frame in self._decoder.decode(packet):
            shape = (frame.format.name, frame.layout.name, frame.sample_rate)
            if shape != self._shape:
                yield from self._feed(None)
                self._shape, self._chain = shape, FilterChain(frame, self._filters())
            if frame.pts is not None:
                length = Fraction(frame.samples, frame.sample_rate)
                self._source_end = max(self._source_end, frame.pts * fraction(frame.time_base) + length)
            yield from self._feed(frame)
        if not packet.size:
            yield from self._feed(None)
            yield from self.stream.encode(None)

    def _filters(self) -> list[str]:
        time_map, rate = self._time_map, self._rate
        start = time_map.origin + Fraction(self._samples, rate) / time_map.slowmo
        filters = [
            f"asetpts=PTS-({float(start)})/TB",
            # Gaps and a late start become silence, so counting samples keeps the time.
            f"aresample={rate}:async=1:min_hard_comp=0.02:first_pts=0",
        ]
        if time_map.trims_start:
            filters.insert(0, f"atrim=start={float(start):.6f}")
        if time_map.slowmo != 1:
            # atempo keeps back its last window, and slows by half at most.
            filters.append("apad=pad_dur=0.25")
            stages = next(count for count in range(1, 11) if 2**count >= time_map.slowmo)
            filters += [f"atempo={max(0.5, float(time_map.slowmo) ** (-1 / stages))}"] * stages
        return [
            *filters,
            "asetnsamples=256:p=0",  # Short blocks, so that `_feed` can end the track on time.
            f"aformat=sample_fmts={self._encoder.format.name}:channel_layouts={self._encoder.layout.name}",
        ]

    def _feed(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        stop = self._time_map.stop
        end = self._source_end if stop is None else min(stop, self._source_end)
        for ready in self._chain.feed(frame) if self._chain else ():
            if self._samples + ready.samples / 2 <= self._time_map.at(end) * self._rate or (
                frame and end != stop
            ):
                ready.pts, ready.time_base = self._samples, Fraction(1, self._rate)
                self._samples += ready.samples
                yield from self.stream.encode(ready)
