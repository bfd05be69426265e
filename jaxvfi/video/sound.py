"""Sound tracks: copied where they can be, or else stretched at their own pitch and encoded again."""

from collections.abc import Iterator
from fractions import Fraction

import av
from av.container import OutputContainer

from jaxvfi.video.clock import Clock
from jaxvfi.video.filtering import FilterChain
from jaxvfi.video.opening import fraction

_BITS_PER_CHANNEL = 96_000
_MAX_CHANNELS = {"ac3": 6}


class CopiedSound:
    def __init__(self, source: av.AudioStream, output: OutputContainer, clock: Clock) -> None:
        self.stream = output.add_stream_from_template(source)
        self._clock, self._tick = clock, fraction(source.time_base)
        self._shift = -round(clock.origin / self._tick)
        self._last_pts: int | None = None
        self._next_pts = 0

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        if not packet.size:
            return
        pts = self._next_pts if packet.pts is None else packet.pts + self._shift
        if self._last_pts is not None and pts <= self._last_pts:
            if (self._last_pts - pts) * self._tick > 1:
                # The clock starts again where recordings were joined.
                self._shift += self._next_pts - pts
                pts = self._next_pts
            pts = max(pts, self._last_pts + 1)
        self._last_pts, self._next_pts = pts, pts + (packet.duration or 0)
        stop = self._clock.stop
        if (pts >= 0 or not self._clock.trims_start) and (
            stop is None or pts * self._tick < self._clock.at(stop)
        ):
            packet.pts = packet.dts = pts
            packet.stream = self.stream
            yield packet


class ConvertedSound:
    def __init__(self, source: av.AudioStream, output: OutputContainer, clock: Clock, encoder: str) -> None:
        rates = av.Codec(encoder, "w").audio_rates or [source.sample_rate]
        self._rate = source.sample_rate if source.sample_rate in rates else 48_000
        channels = min(source.layout.nb_channels, _MAX_CHANNELS.get(encoder, 8))
        self.stream: av.AudioStream = output.add_stream(encoder, self._rate, layout=f"{channels}c")  # type: ignore[assignment]
        self.stream.bit_rate = _BITS_PER_CHANNEL * channels
        self._source, self._clock = source, clock
        self._chain: FilterChain | None = None
        self._shape: tuple[object, ...] = ()
        self._samples = 0
        self._source_end = clock.origin

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        """An empty packet ends the track."""
        for frame in self._source.decode(packet):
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
        clock, rate = self._clock, self._rate
        start = clock.origin + Fraction(self._samples, rate) / clock.slowmo
        filters = [
            f"asetpts=PTS-({float(start)})/TB",
            # Gaps and a late start become silence, so counting samples keeps the time.
            f"aresample={rate}:async=1:min_hard_comp=0.02:first_pts=0",
        ]
        if clock.trims_start:
            filters.insert(0, f"atrim=start={float(start):.6f}")
        if clock.slowmo != 1:
            # atempo keeps back its last window, and slows by half at most.
            filters.append("apad=pad_dur=0.25")
            stages = next(count for count in range(1, 11) if 2**count >= clock.slowmo)
            filters += [f"atempo={max(0.5, float(clock.slowmo) ** (-1 / stages))}"] * stages
        return [
            *filters,
            "asetnsamples=256:p=0",  # Short blocks, so that `_feed` can end the track on time.
            f"aformat=sample_fmts={self.stream.format.name}:channel_layouts={self.stream.layout.name}",
        ]

    def _feed(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        stop = self._clock.stop
        end = self._source_end if stop is None else min(stop, self._source_end)
        for ready in self._chain.feed(frame) if self._chain else ():
            if self._samples + ready.samples / 2 <= self._clock.at(end) * self._rate or (
                frame and end != stop
            ):
                ready.pts, ready.time_base = self._samples, Fraction(1, self._rate)
                self._samples += ready.samples
                yield from self.stream.encode(ready)
