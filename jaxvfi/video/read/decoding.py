"""Decoding a recording: progressive frames with exact, increasing times."""

import itertools
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

import av
import cv2
from av.codec.context import Flags, ThreadType
from av.container import InputContainer

from jaxvfi.errors import UserError
from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.deinterlacing import deinterlace
from jaxvfi.video.read.opening import check_frame_size, main_stream
from jaxvfi.video.read.recording import Recording, packet_time

_MAX_THREADS = 4
# Clocks at least this fine, such as Matroska's milliseconds, are taken to round a steady rate.
_FINE_TICK = Fraction(1, 500)
_SEEK_MARGINS = (0, 20)
_LONGEST_CHECK = 300


@dataclass(frozen=True)
class Decoded:
    time: Fraction
    """Seconds on the file's clock."""
    duration: Fraction
    """The usual time between frames; for the last, its own."""
    frame: av.VideoFrame
    field: int | None
    """For a frame made from one field, the first row of that field."""


def decode(
    recording: Recording,
    start: Fraction | None = None,
    damage: Damage | None = None,
    *,
    each_field: bool = True,
    field_order: str | None = None,
) -> Generator[Decoded, None, None]:
    """The frames from one at or before the time `start`. `field_order` is for fields that are not flagged."""
    damage = damage or Damage(recording.path)
    for seek in [*(start - margin for margin in _SEEK_MARGINS), None] if start else [None]:
        with recording.open() as container:
            stream = main_stream(container, recording.path)
            frames = _decode_packets(recording, container, seek, damage)
            tick = fraction(stream.time_base)
            placed = _placed(deinterlace(frames, each_field, field_order), 1 / recording.rate, tick, damage)
            first = next(placed, None)
            # Where a format has no index, a seek can land after the key frame that it needs.
            if first and (seek is None or (start and first.time <= start)):
                yield from _ending_by(
                    itertools.chain([first], placed), stated_end(container, stream), recording
                )
                return
    is_cut = recording.is_truncated or damage.is_truncated
    raise UserError(f"{recording.path}: {'it is truncated, and' if is_cut else 'it'} holds no whole frame")


def stated_end(container: InputContainer, stream: av.VideoStream) -> Fraction | None:
    if (container.size or 0) <= 0:
        return None  # The header of a stream is written before its length is known.
    if stream.duration:
        return ((stream.start_time or 0) + stream.duration) * fraction(stream.time_base)
    return Fraction(container.duration, av.time_base) if container.duration else None


def _decode_packets(
    recording: Recording, container: InputContainer, seek: Fraction | None, damage: Damage
) -> Iterator[av.VideoFrame]:
    stream = main_stream(container, recording.path)
    decoder, tick = _decoder(stream), fraction(stream.time_base)
    checks_end = decoder.name == "hevc" and recording.format == "mpegts"
    packets = recording.video_packets(container, seek, damage)
    is_cut_gif = recording.format == "gif" and recording.is_truncated
    group: list[av.Packet] = []
    started = has_key = was_corrupt = False
    time = Fraction(0)
    for packet, following in itertools.pairwise(itertools.chain(packets, [None, None])):
        is_ending = following is None
        if packet:
            time, has_key = packet_time(packet), has_key or packet.is_keyframe
            if checks_end:
                group = [packet] if packet.is_keyframe else [*group[-_LONGEST_CHECK:], packet]
            if is_ending and (
                packet.is_corrupt or is_cut_gif or (checks_end and _ends_short(group, decoder))
            ):
                damage.stops_short()
                continue
        try:
            frames = decoder.decode(packet)
        except av.FFmpegError:
            # A recording of a broadcast begins in the middle of a group of pictures.
            if is_ending and not was_corrupt:
                damage.stops_short()
            elif started or (packet and packet.is_keyframe):
                was_corrupt = True
                damage.undecoded_frames += 1
                damage.at(time)
            continue
        for frame in frames:
            stamp = frame.best_effort_timestamp
            if frame.is_corrupt and not (started or frame.key_frame):
                continue
            if frame.is_corrupt and is_ending and started and not was_corrupt:
                damage.stops_short()
                continue
            if frame.is_corrupt:
                damage.at(time if stamp is None else stamp * tick)
            if not started and seek is not None and stamp is None:
                return
            check_frame_size(recording.path, frame.height, frame.width)
            started, was_corrupt = True, frame.is_corrupt
            frame.pts, frame.time_base = stamp, tick
            yield frame
        if seek is None and not (has_key or started or is_ending):
            damage.starts_late = True
    if recording.is_truncated:
        damage.stops_short()


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in ("vp8", "vp9"):
        # FFmpeg's own decoders skip WebM's alpha.
        decoder = av.CodecContext.create("libvpx" if decoder.name == "vp8" else "libvpx-vp9", "r")  # type: ignore[assignment]
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(decoder, tag, getattr(stream.codec_context, tag))
    if decoder.name == "hevc":
        decoder.flags |= Flags.output_corrupt  # Or it drops the rest of a damaged group without a sign.
    # With a thread for each frame, the H.264 decoder does not mark the frames that it has patched up.
    decoder.thread_type = ThreadType.SLICE if decoder.name == "h264" else ThreadType.AUTO
    decoder.thread_count = min(_MAX_THREADS, cv2.getNumberOfCPUs())
    return decoder


def _ends_short(group: list[av.Packet], decoder: av.VideoCodecContext) -> bool:
    """A transport stream does not state a frame's length, and the HEVC decoder minds only if told to."""
    if not group[0].is_keyframe:
        return False
    judge: av.VideoCodecContext = av.CodecContext.create("hevc", "r")
    judge.extradata, judge.options, judge.thread_count = decoder.extradata, {"err_detect": "explode"}, 1
    for packet in group:
        try:
            judge.decode(packet)
        except av.FFmpegError:
            return packet is group[-1]
    return False


def _placed(
    frames: Iterable[tuple[av.VideoFrame, int | None]], period: Fraction, tick: Fraction, damage: Damage
) -> Iterator[Decoded]:
    """Times that miss the steady rate by no more than a fine tick are put back on it."""
    slack = tick if tick <= _FINE_TICK else 0

    def steady(span: Fraction) -> Fraction:
        nearest = round(2 * span / period) * period / 2
        return nearest if abs(nearest - span) <= slack else span

    def stamped() -> Iterator[Decoded]:
        origin, expected = None, Fraction(0)
        for frame, field in frames:
            unit = fraction(frame.time_base)
            time = expected if frame.pts is None else frame.pts * unit
            origin = time if origin is None else origin
            usual = period if field is None else period / 2
            decoded = Decoded(
                origin + steady(time - origin), steady(frame.duration * unit) or usual, frame, field
            )
            expected = decoded.time + decoded.duration
            yield decoded

    last = None
    for decoded, following in itertools.pairwise(itertools.chain(stamped(), [None])):
        assert decoded
        time, usual = decoded.time, period if decoded.field is None else period / 2
        if last is not None and following and following.time > last and not last < time <= following.time:
            time = min(last + usual, (last + following.time) / 2)  # One wrong stamp.
        elif last is not None and time <= last:
            if last - time > 2 * period:
                damage.unplaced_frames += 1
                damage.at(last)
                continue
            time = last + usual / 4
        last = time
        yield replace(decoded, time=time, duration=usual if following else decoded.duration)


def _ending_by(frames: Iterable[Decoded], end: Fraction | None, recording: Recording) -> Iterator[Decoded]:
    """Where frames are reordered, the last may carry another's duration. Some formats store no repeats."""
    period = 1 / recording.rate
    omits_repeats = recording.format in ("avi", "ogg") and not (
        recording.is_truncated or recording.clock.joins
    )
    for decoded, following in itertools.pairwise(itertools.chain(frames, [None])):
        assert decoded
        if end is not None and not following:
            excess = decoded.time + decoded.duration - end
            if (excess > 0 and decoded.duration > 2 * period) or (omits_repeats and excess < -period):
                decoded = replace(decoded, duration=max(period, end - decoded.time))
        yield decoded
