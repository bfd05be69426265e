"""Everything in the source beside its video: each track is copied, converted, or left out by name."""

import io
from collections.abc import Iterator
from fractions import Fraction
from typing import Any, Protocol

import av
from av.container import InputContainer, OutputContainer
from av.stream import Stream

from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import LENIENT_TAGS, is_cover
from jaxvfi.video.read.recording import MARGIN_SECONDS, Recording, packet_time
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.containers import ContainerKind
from jaxvfi.video.write.tracks.sound import ConvertedSound, CopiedSound
from jaxvfi.video.write.tracks.sound_format import choose_sound_format, speakers
from jaxvfi.video.write.tracks.subtitles import Subtitles
from jaxvfi.video.write.tracks.tags import copy_stream_tags


class Carrier(Protocol):
    @property
    def stream(self) -> Any:
        """The track in the output."""

    def carry(self, packet: av.Packet) -> Iterator[av.Packet]:
        """The output's packets for one of the source's."""


class Tracks:
    def __init__(
        self,
        recording: Recording,
        source: InputContainer,
        output: OutputContainer,
        kind: ContainerKind,
        time_map: TimeMap,
    ) -> None:
        self._recording, self._source, self._output = recording, source, output
        self._kind, self._time_map = kind, time_map
        self._carriers: dict[int, Carrier] = {}
        self._covers: list[av.Packet] = []
        self._checked: set[int] = set()
        self.carried: dict[int, bool] = {}
        """The tracks that were handed to the muxer, and whether each has had a packet."""
        self.notes: list[str] = []

    def add(self, stream: Any) -> None:
        match "cover" if is_cover(stream) else stream.type:
            case "audio" if (
                self._kind.audio_encoder and stream.codec_context and stream.codec_context.sample_rate
            ):
                self._add_sound(stream)
            case "subtitle" if stream.codec_context:
                self._add_subtitles(stream)
            case "cover" if self._kind.muxer in ("mp4", "matroska") and stream.codec_context:
                self._add_cover(stream)
            case "attachment" if self._kind.muxer == "matroska":
                self._output.add_stream_from_template(stream)
                self.carried[stream.index] = True
            case "data" if is_written_anew(stream, self._source):
                pass
            case "video":
                self.notes.append(f"Left out: {describe(stream)}; only the main video is interpolated.")
            case _:
                self._leave_out(stream)

    def packets(self) -> Iterator[av.Packet | None]:
        """None means that the next has not come yet."""
        yield from self._covers
        if not self._carriers:
            return
        time_map = self._time_map
        start = time_map.origin if time_map.trims_start else Fraction(0)
        for packet in self._recording.track_packets(self._source, list(self._carriers), start):
            if packet is None:
                yield None
            elif time_map.stop is not None and packet_time(packet) > time_map.stop + MARGIN_SECONDS:
                break
            else:
                yield from self._carry(self._source.streams[packet.stream.index], packet)
        for index, carrier in self._carriers.items():
            stream = self._source.streams[index]
            end: av.Packet = av.Packet()
            end.time_base = fraction(stream.time_base)
            yield from self._carry(stream, end)
            if isinstance(carrier, CopiedSound) and carrier.lost_overlap:
                self.notes.append(f"Left out: the parts of {describe(stream)} whose times run backwards.")

    def note_damage(self, what: str) -> None:
        if (note := f"Left out: damaged parts of {what}.") not in self.notes:
            self.notes.append(note)

    def _carry(self, stream: Any, packet: av.Packet) -> Iterator[av.Packet]:
        try:
            if stream.index in self._checked and packet.size:
                stream.codec_context.decode(packet)
            for ready in self._carriers[stream.index].carry(packet):
                self.carried[stream.index] = True
                yield ready
        except av.FFmpegError:
            self.note_damage(describe(stream))

    def _add_sound(self, stream: av.AudioStream) -> None:
        kind, time_map, recording, decoder = self._kind, self._time_map, self._recording, stream.codec_context
        is_playable = not decoder.codec.canonical_name.startswith(kind.shunned_audio)
        if kind.muxer == "avi" and decoder.sample_rate < 32_000:
            is_playable = False  # MP3's shorter frames at these rates lose their times when copied there.
        # Only Matroska's players can be trusted to wait through a gap.
        is_damaged = bool(recording.clock.damage.get(stream.index))
        has_gaps = (is_damaged or stream.index in recording.clock.gapped) and kind.muxer not in (
            "matroska",
            "webm",
        )
        if not time_map.stretches and is_playable and not has_gaps and self._fits(stream):
            may_overlap = recording.may_leap or recording.clock.joins > 0
            self._keep(stream, CopiedSound(stream, self._output, time_map, may_overlap))
            if recording.is_truncated or is_damaged:
                self._checked.add(stream.index)
            return
        form = choose_sound_format(decoder.layout, decoder.sample_rate, kind)
        self._keep(stream, ConvertedSound(stream, self._output, time_map, form))
        action = "Stretched at its pitch" if time_map.stretches else "Converted"
        changes = [f"to {form.encoder.removeprefix('lib')}"]
        if speakers(av.AudioLayout(form.layout)) != speakers(decoder.layout):
            changes.append(f"with its channel layout changed from {decoder.layout.name} to {form.layout}")
        elif form.options and speakers(decoder.layout):
            changes.append(
                f"with all {decoder.layout.nb_channels} channels but not their layout, {form.layout}"
            )
        changes += [f"at {form.rate} Hz"] * (form.rate != decoder.sample_rate)
        changes += ["with silence in its gaps"] * has_gaps
        self.notes.append(f"{action}: {describe(stream)}, {', '.join(changes)}.")

    def _add_subtitles(self, stream: Any) -> None:
        encoder = self._kind.subtitle_encoder
        if encoder and self._fits(stream):
            self._keep(stream, Subtitles(stream, self._output, self._time_map, None))
        elif encoder and stream.codec_context.codec.text_sub:
            self._keep(stream, Subtitles(stream, self._output, self._time_map, encoder))
            self.notes.append(f"Converted: {describe(stream)}, to {encoder}.")
        else:
            self._leave_out(stream)

    def _add_cover(self, stream: av.VideoStream) -> None:
        with self._recording.open() as container:
            packet = next(container.demux(container.streams[stream.index]))
        subtype = {"mjpeg": "jpeg", "png": "png"}.get(stream.codec_context.name)
        if subtype is None:
            self._leave_out(stream)
            return
        self.carried[stream.index] = True
        if self._kind.muxer == "matroska":
            name = stream.metadata.get("filename", f"cover.{subtype}")
            self._output.add_attachment(name, f"image/{subtype}", bytes(packet))
        else:
            packet.stream = self._output.add_stream_from_template(stream, opaque=True)
            packet.stream.disposition = stream.disposition
            packet.pts = packet.dts = 0
            self._covers.append(packet)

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
        self._carriers[stream.index], self.carried[stream.index] = carrier, False

    def _leave_out(self, stream: Stream) -> None:
        reason = (
            "it is tied to the old frames" if stream.type == "data" else f"{self._kind.name} cannot hold it"
        )
        self.notes.append(f"Left out: {describe(stream)}; {reason}.")


def is_written_anew(stream: Any, source: InputContainer) -> bool:
    """QuickTime's tracks for chapters and the timecode, which the muxer makes from chapters and tags."""
    is_chapters = (
        stream.type == "data" and stream.name == "bin_data" and stream.frames == len(source.chapters()) > 0
    )
    return is_chapters or (stream.type == "data" and "timecode" in stream.metadata)


def describe(stream: Stream) -> str:
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    codec = stream.codec_context.codec.canonical_name if stream.codec_context else None
    title = tags.get("title") or tags.get("filename") or (None if codec else tags.get("handler_name"))
    language = None if stream.language == "und" else stream.language
    details = ", ".join(filter(None, [codec, language, title and repr(title)]))
    kind = "cover art" if is_cover(stream) else stream.type
    return f"{kind} track {stream.index}" + (f" ({details})" if details else "")
