"""A video file as a `Source`."""

import itertools
import math
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import av

from jaxvfi.errors import UserError
from jaxvfi.video.filtering import FilterChain
from jaxvfi.video.pixels.conversion import Unpacker, is_translucent
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.decoding import Decoded, decode, stated_end
from jaxvfi.video.read.header import Header, extras
from jaxvfi.video.read.opening import main_stream
from jaxvfi.video.read.pipe import PipedRecording
from jaxvfi.video.read.recording import Recording
from jaxvfi.video.read.source import Source
from jaxvfi.video.read.telecine import unflagged_field_order
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame, from_time


def open_video(path: Path, timing: Timing, strict: bool) -> Source:
    seconds = float(timing.start + timing.duration) if timing.duration else math.inf
    recording = PipedRecording() if str(path) == "-" else Recording(path, seconds)
    path, is_piped = recording.path, recording.is_piped
    with recording.open() as container:
        stream = main_stream(container, path)
        header, codec = Header.of(container, stream.index), stream.codec_context.codec.canonical_name
        aspect = fraction(stream.sample_aspect_ratio)
        # Sound may start before the picture, but its priming samples, at negative times, do not count.
        zero = Fraction(max(0, container.start_time or 0), av.time_base)
        end = recording.clock.end if recording.is_surveyed else stated_end(container, stream)
    if header.dolby_profile is not None:
        raise UserError(
            f"{path}: it is Dolby Vision profile {header.dolby_profile}, whose colours are wrong without "
            "metadata that new frames cannot have; convert it to HDR10 first"
        )
    with closing(decode(recording)) as frames:
        first = next(frames)
    crop = _Crop(header.crop, first.frame)
    picture = replace(Picture.of(crop(first.frame), aspect), chroma_location=header.chroma_location)
    if first.time - zero < Fraction(1, 1000):
        zero = first.time
    origin, begin = zero + timing.start, first.time
    seek = origin if origin > first.time else None
    if seek is not None and is_piped:
        origin = begin = first.time + math.ceil((seek - first.time) * recording.rate) / recording.rate
    elif seek is not None:
        origin = begin = _frame_time_near(recording, seek)
    stop = origin + timing.duration if timing.duration else None
    if stop is not None and stop <= begin:
        raise UserError(f"{path}: the video starts only after that --duration")

    damage = Damage(path, strict, zero, (seek, stop))
    if recording.is_truncated and stop is None:
        damage.stops_short()
    for time in sorted(itertools.chain(*recording.clock.damage.values())):
        damage.at(time)
    notes = [f"Cropped to {picture.width}x{picture.height}, as the file says."] * crop.applies
    if joins := recording.clock.joins:
        times = "once" if joins == 1 else f"{joins} times"
        notes.append(f"The clock jumps {times}, as where recordings are joined; all tracks play on together.")
    order = None
    if not timing.keep_repeats and first.field is None and not is_piped:
        order = unflagged_field_order(recording, begin, stop or end)

    def read(damage: Damage | None = damage) -> Iterator[SourceFrame]:
        recording.begin()
        frames = from_time(decode(recording, None if is_piped else seek, damage, field_order=order), begin)
        return _unpacked(frames, crop, picture, notes)

    if picture.alpha and picture.sampling == "rgb" and not is_piped:
        # GIFs and screen captures have an alpha channel whether or not they use it.
        shown = itertools.takewhile(lambda one: stop is None or one.time <= stop, read(None))
        picture = replace(picture, alpha=any(is_translucent(one.frame) for one in shown))
    return Source(
        () if is_piped else (path,),
        picture,
        recording.rate,
        read,
        end,
        zero=zero,
        origin=origin,
        begin=begin,
        skipped=begin - first.time,
        recording=recording,
        codec=codec,
        damage=damage,
        extras=extras(first.frame, header),
        notes=notes,
    )


class _Crop:
    """The container's crop, such as QuickTime's clean aperture. Decoders apply only the codec's own."""

    def __init__(self, edges: tuple[int, ...], template: av.VideoFrame) -> None:
        left, right, top, bottom = edges or (0, 0, 0, 0)
        self._size = template.width, template.height
        width, height = template.width - left - right, template.height - top - bottom
        self.applies = any(edges) and min(width, height) > 0
        self.swaps_fields = self.applies and top % 2 == 1
        self._filter = f"crop={width}:{height}:{left}:{top}:exact=1"

    def __call__(self, frame: av.VideoFrame) -> av.VideoFrame:
        if not self.applies or (frame.width, frame.height) != self._size:
            return frame
        return next(FilterChain(frame, [self._filter]).feed(frame))


def _frame_time_near(recording: Recording, time: Fraction) -> Fraction:
    """The next frame's time, so that source frames stay on the output's grid; in a long pause, `time`."""
    for decoded in decode(recording, time):
        if decoded.time >= time:
            return decoded.time if decoded.time - time < 1 / recording.rate else time
    if time >= decoded.time + decoded.duration:
        raise UserError(f"{recording.path}: --start is past the end of the video")
    return time


def _unpacked(
    frames: Iterator[Decoded], crop: _Crop, picture: Picture, notes: list[str]
) -> Iterator[SourceFrame]:
    unpack = Unpacker(picture)
    resized = f"The video changes size; every frame was scaled to {picture.width}x{picture.height}."
    for decoded in frames:
        frame = crop(decoded.frame)
        if (frame.width, frame.height) != (picture.width, picture.height) and resized not in notes:
            notes.append(resized)
        field = decoded.field if decoded.field is None else decoded.field ^ crop.swaps_fields
        yield SourceFrame(decoded.time, decoded.duration, unpack(frame), field)
