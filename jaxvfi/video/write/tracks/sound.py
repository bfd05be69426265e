"""Sound tracks: copied where they can be, or else stretched at their own pitch and encoded again."""

import math
from collections.abc import Iterator
from fractions import Fraction

import av
import numpy as np
from av.container import OutputContainer

from jaxvfi.video.filtering import FilterChain
from jaxvfi.video.ratios import fraction
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.tracks.sound_format import SoundFormat
from jaxvfi.video.write.tracks.stretching import Stretcher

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
        self._decoder, self._time_map, self._form = source.codec_context, time_map, form
        self.stream, self._channels = form.add_to(output), av.AudioLayout(form.layout).nb_channels
        self._stretcher = (
            Stretcher(form.rate, self._channels, self._source_sample) if time_map.stretches else None
        )
        self._chain: FilterChain | None = None
        self._shape: tuple[object, ...] = ()
        self._read = self._written = 0
        self._limit = math.inf if time_map.stop is None else round(time_map.at(time_map.stop) * form.rate)

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        """An empty packet ends the track."""
        for frame in self._decoder.decode(packet) if self._written < self._limit else ():
            shape = (frame.format.name, frame.layout.name, frame.sample_rate)
            if shape != self._shape:
                yield from self._feed(None)
                self._shape, self._chain = shape, FilterChain(frame, self._filters())
            yield from self._feed(frame)
        if not packet.size:
            yield from self._feed(None)
            end = self._time_map.at(self._time_map.origin + Fraction(self._read, self._form.rate))
            self._limit = min(self._limit, round(end * self._form.rate))
            while self._stretcher and self._written < self._limit:
                yield from self._encode(np.zeros((4096, self._channels), np.float32))
            yield from self.stream.encode(None)

    def _source_sample(self, sample: int) -> int:
        time_map, rate = self._time_map, self._form.rate
        return round((time_map.source_at(Fraction(sample, rate)) - time_map.origin) * rate)

    def _filters(self) -> list[str]:
        start = float(self._time_map.origin + Fraction(self._read, self._form.rate))
        return [
            *[f"atrim=start={start:.6f}"] * self._time_map.trims_start,
            f"asetpts=PTS-({start})/TB",
            # Gaps and a late start become silence, so counting samples keeps the time.
            f"aresample={self._form.rate}:async=1:min_hard_comp=0.01:first_pts=0",
            f"aformat=sample_fmts=flt:channel_layouts={self._form.layout}",
        ]

    def _feed(self, frame: av.AudioFrame | None) -> Iterator[av.Packet]:
        for ready in self._chain.feed(frame) if self._chain else ():
            self._read += ready.samples
            yield from self._encode(ready.to_ndarray().reshape(-1, self._channels))

    def _encode(self, samples: np.ndarray) -> Iterator[av.Packet]:
        for block in self._stretcher.feed(samples) if self._stretcher else [samples]:
            block = block[: int(min(len(block), self._limit - self._written))]
            if not len(block):
                return
            frame = av.AudioFrame.from_ndarray(block.reshape(1, -1), "flt", self._form.layout)
            frame.sample_rate, frame.time_base, frame.pts = (
                self._form.rate,
                Fraction(1, self._form.rate),
                self._written,
            )
            self._written += len(block)
            yield from self.stream.encode(frame)
