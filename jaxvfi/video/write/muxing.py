"""Putting the encoded video and the source's other tracks into one file."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import OutputContainer

from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import LENIENT_TAGS, is_cover
from jaxvfi.video.read.recording import packet_time
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.encoding import VideoEncoder
from jaxvfi.video.write.tracks.carrying import Tracks
from jaxvfi.video.write.tracks.tags import copy_file_tags, copy_stream_tags, retimed_chapters, timecode_of
from jaxvfi.video.write.tracks.timecode import moved_timecode

_HEVC_REORDERING = 2


def mux(
    target: Path | BinaryIO,
    encoder: VideoEncoder,
    packets: Iterable[av.Packet],
    source: Source,
    time_map: TimeMap,
    *,
    is_rehearsal: bool = False,
) -> Tracks | None:
    """Returns what became of the other tracks. In a rehearsal they get their headers and no packets."""
    kind, recording, tracks = encoder.container, source.recording, None
    options = {"movflags": "+faststart"} if kind.is_quicktime and not is_rehearsal else {}
    if not isinstance(target, Path):
        # Raw frames are too large to keep waiting for a subtitle.
        options["max_interleave_delta"] = "500000"
    if kind.muxer == "yuv4mpegpipe":
        options["strict"] = "unofficial"  # For over 8 bits.
    with ExitStack() as stack:
        container = stack.enter_context(recording.open()) if recording else None
        file: Any = str(target.absolute()) if isinstance(target, Path) else target
        if kind.muxer == "yuv4mpegpipe":
            opened = stack.enter_context(target.open("wb")) if isinstance(target, Path) else target
            file = _Y4mFile(opened, encoder.picture.aspect)
        output = stack.enter_context(
            av.open(file, "w", kind.muxer, container_options=options, **LENIENT_TAGS)
        )
        if recording and container:
            main, tracks = (
                container.streams[recording.main],
                Tracks(recording, container, output, kind, time_map),
            )
            # Matroska wants its attachments after the tracks.
            for stream in sorted(
                container.streams, key=lambda one: is_cover(one) or one.type == "attachment"
            ):
                if stream.index == main.index:
                    video = _add_video(output, encoder)
                    copy_stream_tags(main, video, kind)
                else:
                    tracks.add(stream)
            copy_file_tags(container, output, kind)
            if timecode := timecode_of(container, main):
                video.metadata["timecode"] = moved_timecode(
                    timecode, source.rate, source.skipped, encoder.rate
                )
            output.set_chapters(retimed_chapters(container, time_map))
        else:
            video = _add_video(output, encoder)
        output.start_encoding()
        # This encoder was opened only for its header, which is that of every segment.
        video.encode(None)
        others = tracks.packets() if tracks and not is_rehearsal else iter(())
        reached = Fraction(-1)
        for packet in _placed(packets, video, encoder.rate, time_map.at(source.begin)):
            while reached <= packet_time(packet) and (other := next(others, None)):
                reached = packet_time(other)
                _mux_other(output, other, tracks)
            output.mux(packet)
        if recording and not is_rehearsal:
            recording.end()
        for other in filter(None, others):
            _mux_other(output, other, tracks)
    return tracks


class _Y4mFile:
    """PyAV cannot tell the muxer the shape of the pixels, so that is put into the header on its way."""

    def __init__(self, file: BinaryIO, aspect: Fraction) -> None:
        self._file, self._aspect = file, f" A{aspect.numerator}:{aspect.denominator} ".encode()

    def write(self, content: bytes) -> int:
        self._file.write(content.replace(b" A0:0 ", self._aspect, 1) if self._aspect else content)
        self._aspect = b""
        return len(content)


def _mux_other(output: OutputContainer, packet: av.Packet, tracks: Tracks | None) -> None:
    try:
        output.mux(packet)
    except (av.InvalidDataError, av.PatchWelcomeError):
        # Muxers look into some packets, such as those of AAC from a broadcast.
        assert tracks
        tracks.note_damage("the sound")


def _add_video(output: OutputContainer, encoder: VideoEncoder) -> av.VideoStream:
    stream: av.VideoStream = output.add_stream(encoder.codec.encoder, encoder.rate)  # type: ignore[assignment]
    encoder.configure(stream.codec_context)
    if encoder.container.muxer == "yuv4mpegpipe":
        stream.time_base = 1 / encoder.rate
    if encoder.picture.orientation.matrix:
        stream.set_display_matrix(encoder.picture.orientation.matrix)
    if encoder.picture.alpha and encoder.codec.name == "vp9":
        stream.metadata["alpha_mode"] = "1"
    return stream


def _placed(
    packets: Iterable[av.Packet], stream: av.VideoStream, rate: Fraction, delay: Fraction
) -> Iterator[av.Packet]:
    tick = fraction(stream.time_base)
    # Decoding times are counted here, since x265's own are undefined in a segment of one or two frames.
    context = stream.codec_context
    lead = _HEVC_REORDERING if context.name == "libx265" else context.reorder_depth
    for order, packet in enumerate(packets, -lead):
        packet.pts, packet.dts = (
            round(delay / tick) + round(i / rate / tick) for i in (packet.pts or 0, order)
        )
        packet.stream, packet.time_base, packet.duration = stream, tick, round(1 / rate / tick)
        yield packet
