"""Putting the encoded video and the source's other tracks into one file."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from fractions import Fraction
from pathlib import Path
from typing import BinaryIO

import av
from av.container import OutputContainer

from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import LENIENT_TAGS, is_cover, main_stream, open_container
from jaxvfi.video.retime.time_map import TimeMap
from jaxvfi.video.write.encoding import VideoEncoder
from jaxvfi.video.write.tags import copy_chapters, copy_file_tags, copy_stream_tags
from jaxvfi.video.write.tracks import Tracks, packet_time

_HEVC_REORDERING = 2


def mux(
    target: Path | BinaryIO,
    encoder: VideoEncoder,
    packets: Iterable[av.Packet] | None,
    source: Path | None,
    time_map: TimeMap,
    begin: Fraction,
) -> list[str]:
    """Returns notes on what was converted or left out. With no `packets`, it is a rehearsal of the header."""
    kind, notes, tracks = encoder.container, [], None
    options = {"movflags": "+faststart"} if kind.is_quicktime and packets else {}
    with ExitStack() as stack:
        container = stack.enter_context(open_container(source)) if source else None
        file = str(target.absolute()) if isinstance(target, Path) else target
        output = stack.enter_context(
            av.open(file, "w", kind.muxer, container_options=options, **LENIENT_TAGS)
        )
        if source and container:
            main, tracks = main_stream(container, source), Tracks(source, container, output, kind, time_map)
            # Matroska wants its attachments after the tracks.
            for stream in sorted(
                container.streams, key=lambda one: is_cover(one) or one.type == "attachment"
            ):
                if stream.index == main.index:
                    video = _add_video(output, encoder)
                    copy_stream_tags(main, video, kind)
                else:
                    tracks.add(stream)
            notes = copy_file_tags(container, output, kind) + copy_chapters(container, output, kind, time_map)
        else:
            video = _add_video(output, encoder)
        output.start_encoding()
        # This encoder was opened only for its header, which is that of every segment.
        video.encode(None)
        if packets:
            placed = _placed(packets, video, encoder.rate, time_map.at(begin))
            for packet in heapq.merge(placed, tracks.packets() if tracks else (), key=packet_time):
                output.mux(packet)
    return (tracks.notes if tracks else []) + notes


def _add_video(output: OutputContainer, encoder: VideoEncoder) -> av.VideoStream:
    stream: av.VideoStream = output.add_stream(encoder.codec.encoder, encoder.rate)  # type: ignore[assignment]
    encoder.configure(stream.codec_context)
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
