"""Everything in the source beside its video: each track is copied, converted, or left out by name."""

import io
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import LENIENT_TAGS, is_cover, open_container
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.containers import ContainerKind
from jaxvfi.video.write.sound import ConvertedSound, CopiedSound
from jaxvfi.video.write.subtitles import Subtitles
from jaxvfi.video.write.tags import copy_stream_tags

# How far from the shown part to read: tracks are interleaved loosely, and a subtitle can begin long before.
_MARGIN_SECONDS = 60


class Carrier(Protocol):
    @property
    def stream(self) -> Any:
        """The track in the output."""

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        """The output's packets for one of the source's."""


class Tracks:
    def __init__(
        self,
        path: Path,
        source: InputContainer,
        output: OutputContainer,
        kind: ContainerKind,
        time_map: TimeMap,
    ) -> None:
        self._path, self._source, self._output, self._kind, self._time_map = (
            path,
            source,
            output,
            kind,
            time_map,
        )
        self._carriers: dict[int, Carrier] = {}
        self._covers: list[av.Packet] = []
        self.notes: list[str] = []

    def add(self, stream: Any) -> None:
        match "cover" if is_cover(stream) else stream.type:
            case "audio" if stream.codec_context and stream.codec_context.sample_rate:
                self._add_sound(stream)
            case "subtitle" if stream.codec_context:
                self._add_subtitles(stream)
            case "cover" if self._kind.muxer in ("mp4", "matroska") and stream.codec_context:
                self._add_cover(stream)
            case "attachment" if self._kind.muxer == "matroska":
                self._output.add_stream_from_template(stream)
            case "data" if self._is_written_anew(stream):
                pass
            case "video":
                self.notes.append(f"Left out: {_describe(stream)}; only the main video is interpolated.")
            case _:
                self._leave_out(stream)

    def packets(self) -> Iterator[av.Packet]:
        yield from self._covers
        if not self._carriers:
            return
        time_map, streams = self._time_map, [self._source.streams[index] for index in self._carriers]
        if time_map.trims_start and time_map.origin > _MARGIN_SECONDS:
            with suppress(av.FFmpegError):
                self._source.seek(int((time_map.origin - _MARGIN_SECONDS) * av.time_base))
        for packet in self._source.demux(streams):
            if time_map.stop is not None and packet_time(packet) > time_map.stop + _MARGIN_SECONDS:
                break
            if packet.size:
                yield from self._carry(packet.stream, packet)
        for stream in streams:
            end: av.Packet = av.Packet()
            end.time_base = fraction(stream.time_base)
            yield from self._carry(stream, end)

    def _carry(self, stream: Stream, packet: av.Packet) -> Iterator[av.Packet]:
        try:
            yield from self._carriers[stream.index].carry(packet)
        except av.InvalidDataError:
            if (note := f"Left out: damaged parts of {_describe(stream)}.") not in self.notes:
                self.notes.append(note)

    def _add_sound(self, stream: av.AudioStream) -> None:
        kind, time_map = self._kind, self._time_map
        is_playable = not stream.codec_context.codec.canonical_name.startswith(kind.shunned_audio)
        if kind.muxer == "avi" and stream.codec_context.sample_rate < 32_000:
            is_playable = False  # MP3's shorter frames at these rates lose their times when copied there.
        if time_map.slowmo == 1 and is_playable and self._fits(stream):
            self._keep(stream, CopiedSound(stream, self._output, time_map))
            return
        self._keep(stream, ConvertedSound(stream, self._output, time_map, kind.audio_encoder))
        action = "Converted" if time_map.slowmo == 1 else "Stretched at its pitch"
        self.notes.append(f"{action}: {_describe(stream)}, to {kind.audio_encoder.removeprefix('lib')}.")

    def _add_subtitles(self, stream: Any) -> None:
        encoder = self._kind.subtitle_encoder
        if encoder and self._fits(stream):
            self._keep(stream, Subtitles(stream, self._output, self._time_map, None))
        elif encoder and stream.codec_context.codec.text_sub:
            self._keep(stream, Subtitles(stream, self._output, self._time_map, encoder))
            self.notes.append(f"Converted: {_describe(stream)}, to {encoder}.")
        else:
            self._leave_out(stream)

    def _add_cover(self, stream: av.VideoStream) -> None:
        with open_container(self._path) as container:
            packet = next(container.demux(container.streams[stream.index]))
        subtype = {"mjpeg": "jpeg", "png": "png"}.get(stream.codec_context.name)
        if subtype is None:
            self._leave_out(stream)
        elif self._kind.muxer == "matroska":
            name = stream.metadata.get("filename", f"cover.{subtype}")
            self._output.add_attachment(name, f"image/{subtype}", bytes(packet))
        else:
            packet.stream = self._output.add_stream_from_template(stream, opaque=True)
            packet.stream.disposition = stream.disposition
            packet.pts = packet.dts = 0
            self._covers.append(packet)

    def _is_written_anew(self, stream: Any) -> bool:
        """QuickTime's tracks for chapters and the timecode, which the muxer makes from chapters and tags."""
        is_chapters = stream.name == "bin_data" and stream.frames == len(self._source.chapters()) > 0
        return is_chapters or "timecode" in stream.metadata

    def _fits(self, stream: Stream) -> bool:
        """Only the muxer knows for sure."""
        try:
            with av.open(io.BytesIO(), "w", self._kind.muxer, **LENIENT_TAGS) as trial:
                trial.add_stream_from_template(stream)
                trial.start_encoding()
        except (ValueError, av.FFmpegError):
            return False
        return True

    def _keep(self, stream: Stream, carrier: Carrier) -> None:
        copy_stream_tags(stream, carrier.stream, self._kind)
        self._carriers[stream.index] = carrier

    def _leave_out(self, stream: Stream) -> None:
        reason = (
            "it is tied to the old frames" if stream.type == "data" else f"{self._kind.name} cannot hold it"
        )
        self.notes.append(f"Left out: {_describe(stream)}; {reason}.")


def packet_time(packet: av.Packet) -> Fraction:
    return (packet.dts or packet.pts or 0) * fraction(packet.time_base)


def _describe(stream: Stream) -> str:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
    title = tags.get("title") or tags.get("filename") or (None if codec else tags.get("handler_name"))
    language = None if stream.language == "und" else stream.language
    details = ", ".join(filter(None, [codec, language, title and repr(title)]))
    kind = "cover art" if is_cover(stream) else stream.type
    return f"{kind} track {stream.index}" + (f" ({details})" if details else "")
