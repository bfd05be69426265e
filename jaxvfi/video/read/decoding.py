"""Decoding a video file: progressive frames with exact, increasing times."""

import itertools
import math
from collections.abc import Generator, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

import av
import cv2
from av.container import InputContainer

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import check_size
from jaxvfi.video.filtering import FilterChain
from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import main_stream, open_container
from jaxvfi.video.read.rates import nominal_rate

_MAX_THREADS = 4
# Clocks at least this fine, such as Matroska's milliseconds, are taken to round a steady rate.
_FINE_TICK = Fraction(1, 500)
_SEEK_MARGINS = (0, 20)


@dataclass(frozen=True)
class Decoded:
    time: Fraction
    """Seconds on the file's clock."""
    duration: Fraction
    frame: av.VideoFrame
    deinterlaced: bool


def decode(path: Path, start: Fraction | None = None) -> Generator[Decoded, None, None]:
    """The frames from one at or before the time `start`. Each field of interlaced video is a frame."""
    for seek in [start - margin for margin in _SEEK_MARGINS] if start else []:
        # Where a format has no index, a seek can land after the key frame that it needs.
        frames = decode_from(path, seek)
        try:
            first = next(frames)
        except UserError:
            continue
        if start and first.time <= start:
            yield first
            yield from frames
            return
        frames.close()
    yield from decode_from(path, None)


def decode_from(path: Path, seek: Fraction | None, each_field: bool = True) -> Generator[Decoded, None, None]:
    with open_container(path) as container:
        stream = main_stream(container, path)
        check_frame_size(path, stream.codec_context.height, stream.codec_context.width)
        tick, period = fraction(stream.time_base), 1 / nominal_rate(path)
        decoded = None
        try:
            if seek is not None:
                container.seek(math.floor(seek / tick), stream=stream)
            frames = _deinterlace(
                _decode_packets(container, stream, path, stamped=seek is not None), each_field
            )
            for decoded in _timed(frames, period, tick if tick <= _FINE_TICK else Fraction(0)):
                yield decoded
        except (av.FFmpegError, OSError) as error:
            place = f" after {float(decoded.time):.2f} s" if decoded else ""
            raise UserError(f"{path}: the video is damaged or truncated{place}") from error
        if decoded is None:
            raise UserError(f"{path}: it holds no frame that can be decoded")


def check_frame_size(path: Path, height: int, width: int) -> None:
    try:
        check_size(height, width)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error


def _decode_packets(
    container: InputContainer, stream: av.VideoStream, path: Path, stamped: bool
) -> Iterator[av.VideoFrame]:
    decoder = _decoder(stream)
    started = cut_short = False
    for packet in container.demux(stream):
        if packet.size:
            cut_short = packet.is_corrupt
        elif packet.pts is not None or packet.dts is not None:
            continue  # It repeats a frame; the decoder would take it for the end.
        try:
            frames = decoder.decode(packet)
        except av.InvalidDataError:
            # A recording of a broadcast begins in the middle of a group of pictures.
            if started or packet.is_keyframe:
                raise
            continue
        for frame in frames:
            if frame.is_corrupt:
                raise OSError("corrupt frame")
            if not started and stamped and frame.best_effort_timestamp is None:
                return
            check_frame_size(path, frame.height, frame.width)
            started = True
            frame.pts = frame.best_effort_timestamp
            yield frame
    if cut_short:
        raise OSError("short packet")


def _decoder(stream: av.VideoStream) -> av.VideoCodecContext:
    decoder = stream.codec_context
    tags = {key.lower(): value for key, value in stream.metadata.items()}
    if tags.get("alpha_mode") == "1" and decoder.name in ("vp8", "vp9"):
        # FFmpeg's own decoders skip WebM's alpha.
        decoder = av.CodecContext.create("libvpx" if decoder.name == "vp8" else "libvpx-vp9", "r")  # type: ignore[assignment]
        for tag in ("colorspace", "color_range", "color_primaries", "color_trc"):
            setattr(decoder, tag, getattr(stream.codec_context, tag))
    decoder.thread_type = av.codec.context.ThreadType.AUTO
    decoder.thread_count = min(_MAX_THREADS, cv2.getNumberOfCPUs())
    return decoder


def _deinterlace(frames: Iterator[av.VideoFrame], each_field: bool) -> Iterator[tuple[av.VideoFrame, bool]]:
    for frame in frames:
        if frame.interlaced_frame:
            break
        yield frame, False
    else:
        return
    rest, mode = itertools.chain([frame], frames), "send_field" if each_field else "send_frame"
    for _, run in itertools.groupby(rest, lambda frame: (frame.width, frame.height, frame.format.name)):
        first = next(run)
        chain = FilterChain(first, [f"bwdif=mode={mode}:deint=interlaced"])
        for woven in itertools.chain([first], run, [None]):
            yield from ((field, True) for field in chain.feed(woven))


def _timed(
    frames: Iterable[tuple[av.VideoFrame, bool]], period: Fraction, slack: Fraction
) -> Iterator[Decoded]:
    """Times that miss the steady rate by no more than `slack` are put back on it."""

    def steady(span: Fraction) -> Fraction:
        nearest = round(2 * span / period) * period / 2
        return nearest if abs(nearest - span) <= slack else span

    previous: Decoded | None = None
    origin = jump = Fraction(0)
    for frame, deinterlaced in frames:
        tick = fraction(frame.time_base)
        expected = previous.time + previous.duration if previous else Fraction(0)
        time = expected if frame.pts is None else frame.pts * tick + jump
        if previous is None:
            origin = time
        elif time < previous.time - 1:
            # The clock starts again where recordings were joined.
            jump, time = jump + expected - time, expected
        time = origin + steady(time - origin)
        if previous is None or time > previous.time:
            usual = period / 2 if deinterlaced else period
            previous = Decoded(time, steady(frame.duration * tick) or usual, frame, deinterlaced)
            yield previous
