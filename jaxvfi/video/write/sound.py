"""Sound tracks: copied where they can be, or else stretched at their own pitch and encoded again."""

import math
from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer

from jaxvfi.video.filtering import FilterChain
from jaxvfi.video.ratios import fraction
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.channels import SoundFormat

_PRIMING_SECONDS = 0.05
_PADDING_SECONDS = 0.15


class CopiedSound:
    def __init__(
        self, source: av.AudioStream, output: OutputContainer, time_map: TimeMap, may_overlap: bool
    ) -> None:
        self.stream = output.add_stream_from_template(source)
        self.lost_overlap = False
        self._time_map, self._tick, self._may_overlap = time_map, fraction(source.time_base), may_overlap
        # A packet can be shorter than a tick of the source's clock, but not than a sample.
        self._sample = Fraction(1, source.codec_context.sample_rate)
        self._end: Fraction | None = None
        self._last_pts = -math.inf

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        if not packet.size:
            return
        time_map, length = self._time_map, (packet.duration or 0) * self._tick
        time = (self._end or time_map.origin) if packet.pts is None else packet.pts * self._tick
        if self._may_overlap and self._end is not None and length:
            # Players play packets one after another, so whole ones go until the rest is in step.
            if self._end - time > length / 2:
                self.lost_overlap |= self._end - time > _PADDING_SECONDS
                return
            time = self._end if time - self._end <= length / 2 else time
        self._end, start = time + length, time - time_map.origin
        primes = not time_map.trims_start and start + length > -_PRIMING_SECONDS
        if (start >= 0 or primes) and (time_map.stop is None or time < time_map.stop):
            self._last_pts = pts = int(max(round(start / self._sample), self._last_pts + 1))
            packet.stream, packet.time_base = self.stream, self._sample
            packet.pts, packet.dts, packet.duration = pts, pts, round(length / self._sample)
            yield packet


class ConvertedSound:
    def __init__(
        self, source: av.AudioStream, output: OutputContainer, time_map: TimeMap, form: SoundFormat
    ) -> None:
        self._decoder, self._time_map = source.codec_context, time_map
        self.stream, self._rate = form.add_to(output), form.rate
        self._encoder: Any = self.stream.codec_context
        self._chain: FilterChain | None = None
        self._shape: tuple[object, ...] = ()
        self._samples = 0
        self._source_end = time_map.origin

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        """An empty packet ends the track."""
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
            f"aresample={rate}:async=1:min_hard_comp=0.01:first_pts=0",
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
