"""Subtitle tracks, retimed, and for text also rewritten in the container's own format."""

from collections.abc import Iterator
from fractions import Fraction
from typing import Any

import av
from av.container import OutputContainer
from av.subtitles.stream import SubtitleStream

from jaxvfi.video.ratios import fraction
from jaxvfi.video.retime.time_map import TimeMap

_TICK = Fraction(1, 1000)


class Subtitles:
    def __init__(
        self, source: SubtitleStream, output: OutputContainer, time_map: TimeMap, encoder: str | None
    ) -> None:
        """With no `encoder`, the packets are copied."""
        self._time_map, self._tick, self._last_pts = time_map, fraction(source.time_base), -1
        self.stream: Any
        self._decoder = source.codec_context if encoder else None
        if self._decoder and encoder:
            self._decoder.open(strict=False)
            self.stream = output.add_stream(encoder, time_base=_TICK)
            self._encoder: Any = self.stream.codec_context
            self._encoder.subtitle_header = self._decoder.subtitle_header
        else:
            self.stream = output.add_stream_from_template(source)
        # QuickTime shows one cue at a time, and no two may start together.
        self._least_step = int(self.stream.codec_context.name == "mov_text")

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        if not packet.size or packet.pts is None:
            return
        span = self._time_map.span(
            packet.pts * self._tick, (packet.pts + (packet.duration or 0)) * self._tick
        )
        if span is None:
            return
        if self._decoder:
            cue = self._decoder.decode2(packet)
            if not cue:
                return
            packet = self._encoder.encode_subtitle(cue)
        start, end = (round(time / _TICK) for time in span)
        self._last_pts = start = max(start, self._last_pts + self._least_step)
        packet.stream, packet.time_base = self.stream, _TICK
        packet.pts, packet.dts, packet.duration = start, start, max(0, end - start)
        yield packet
