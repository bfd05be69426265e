"""A video file or a list of images, checked and described before any work starts."""

import itertools
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from fractions import Fraction
from os import PathLike
from pathlib import Path

import av
import cv2
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.images import IMAGE_SUFFIXES, list_images, read_image
from jaxvfi.reporting import Reporter
from jaxvfi.video.pixels.conversion import Unpacker
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.decoding import Decoded, check_frame_size, decode
from jaxvfi.video.read.opening import main_stream, open_container
from jaxvfi.video.read.rates import nominal_rate
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.timeline import Timeline

PathName = str | PathLike[str]

IMAGE_RATE = Fraction(30)

_DEINTERLACED = "The video is interlaced, and is deinterlaced to a frame for each field."
_LOST_SIDE_DATA = {
    "A53_CC": "closed captions inside the video",
    "DOVI_METADATA": "Dolby Vision metadata",
    "DYNAMIC_HDR_PLUS": "HDR10+ metadata",
    "SPHERICAL": "360-degree metadata",
    "ICC_PROFILE": "the ICC profile",
}


@dataclass(frozen=True)
class Source:
    """Times are on the file's own clock."""

    files: tuple[Path, ...]
    picture: Picture
    rate: Fraction
    origin: Fraction
    """The time that becomes the output's zero."""
    begin: Fraction
    """The time of the first frame to show; later than `origin` if sound starts first."""
    expected_end: Fraction | None
    read: Callable[[], Iterator[SourceFrame]]
    codec: str | None = None
    """None for images."""
    is_pair: bool = False
    """Two images named one by one."""
    notes: list[str] = field(default_factory=list)
    """What `read` changes or leaves out; it adds to them as it goes."""

    def timeline(self, timing: Timing, rate: Fraction) -> Timeline:
        step = 1 / (rate * timing.slowmo)
        stop = None if timing.duration is None else self.origin + timing.duration
        if self.is_pair and stop is None and not timing.loop:
            stop = 1 / self.rate + step
        return Timeline(self.begin, step, stop, has_cuts=not self.is_pair)


def as_paths(source: PathName | Sequence[PathName]) -> list[Path]:
    return [Path(name) for name in ([source] if isinstance(source, str | PathLike) else source)]


def open_source(paths: list[Path], timing: Timing, reporter: Reporter) -> Source:
    are_images = [path.suffix.lower() in IMAGE_SUFFIXES for path in paths]
    if len(paths) != 1:
        if not paths or not all(are_images):
            raise UserError("Give one video, one folder of frames, or two or more images.")
        return replace(_open_images(paths, timing, reporter), is_pair=len(paths) == 2)
    if paths[0].is_dir():
        if not (images := list_images(paths[0])):
            raise UserError(f"{paths[0]}: the folder holds no images")
        return _open_images(images, timing, reporter)
    # A PNG can be animated, and FFmpeg reads both kinds.
    if are_images[0] and paths[0].suffix.lower() != ".png":
        return _open_images(paths, timing, reporter)
    if timing.input_fps:
        raise UserError(f"{paths[0]}: --input-fps is for images; a video has its own timestamps")
    return _open_video(paths[0], timing)


def _open_video(path: Path, timing: Timing) -> Source:
    first = next(decode(path))
    with open_container(path) as container:
        stream = main_stream(container, path)
        rate, codec = nominal_rate(path), stream.codec_context.codec.canonical_name
        picture = Picture.of(first.frame, fraction(stream.sample_aspect_ratio))
        # Sound may start before the picture, but its priming samples, at negative times, do not count.
        zero = Fraction(max(0, container.start_time or 0), av.time_base)
        length = (stream.duration or 0) * fraction(stream.time_base)
        length = length or Fraction(container.duration or 0, av.time_base)
    if first.time - zero < Fraction(1, 1000):
        zero = first.time
    origin = zero + timing.start
    seek = origin if origin > first.time else None
    begin = first.time
    if seek is not None:
        origin = begin = _frame_time_near(path, seek, rate)
    if timing.duration and origin + timing.duration <= begin:
        raise UserError(f"{path}: the video starts only after that --duration")

    def decoded_frames() -> Iterator[Decoded]:
        return _from(decode(path, seek), begin)

    if picture.alpha and picture.sampling == "rgb":
        # GIFs and screen captures have an alpha channel whether or not they use it.
        stop = origin + timing.duration if timing.duration else None
        shown = itertools.takewhile(lambda decoded: stop is None or decoded.time <= stop, decoded_frames())
        frames = map(Unpacker(picture), (decoded.frame for decoded in shown))
        picture = replace(picture, alpha=any(map(_is_translucent, frames)))
    notes = [f"Left out: {name}." for key, name in _LOST_SIDE_DATA.items() if key in first.frame.side_data]
    notes += [_DEINTERLACED] * first.deinterlaced
    end = first.time + length if length else None

    def read() -> Iterator[SourceFrame]:
        return _read_video(decoded_frames(), picture, notes)

    return Source((path,), picture, rate, origin, begin, end, read, codec, notes=notes)


def _frame_time_near(path: Path, time: Fraction, rate: Fraction) -> Fraction:
    """The next frame's time, so that source frames stay on the output's grid; in a long pause, `time`."""
    for decoded in decode(path, time):
        if decoded.time >= time:
            return decoded.time if decoded.time - time < 1 / rate else time
    if time >= decoded.time + decoded.duration:
        raise UserError(f"{path}: --start is past the end of the video")
    return time


def _from(frames: Iterator[Decoded], time: Fraction) -> Iterator[Decoded]:
    """From the frame that is on display at `time`."""
    shown = next(frames)
    for decoded in frames:
        if decoded.time > time:
            return itertools.chain([shown, decoded], frames)
        shown = decoded
    return iter([shown])


def _read_video(frames: Iterator[Decoded], picture: Picture, notes: list[str]) -> Iterator[SourceFrame]:
    def note(text: str) -> None:
        if text not in notes:
            notes.append(text)

    unpack = Unpacker(picture)
    for decoded in frames:
        if decoded.deinterlaced:
            note(_DEINTERLACED)
        if (decoded.frame.width, decoded.frame.height) != (picture.width, picture.height):
            note(f"The video changes size; every frame was scaled to {picture.width}x{picture.height}.")
        yield SourceFrame(decoded.time, decoded.duration, unpack(decoded.frame))


def _open_images(paths: list[Path], timing: Timing, reporter: Reporter) -> Source:
    rate = timing.input_fps or IMAGE_RATE
    skipped = -(-timing.start * rate // 1)
    # One frame beyond the duration is what the last new frames move towards.
    chosen = paths[skipped:][: None if timing.duration is None else int(timing.duration * rate) + 2]
    if not chosen:
        raise UserError(f"{paths[0].parent}: --start is past the last frame")
    picture = _survey(chosen, reporter)

    def read() -> Iterator[SourceFrame]:
        for index, path in enumerate(chosen):
            yield SourceFrame(
                index / rate, 1 / rate, _widen(read_image(path, keep_depth_and_alpha=True), picture)
            )

    return Source(tuple(paths), picture, rate, Fraction(0), Fraction(0), len(chosen) / rate, read)


def _survey(paths: list[Path], reporter: Reporter) -> Picture:
    """Read every image once, for a description that holds them all."""
    picture = _describe(paths[0])
    with ThreadPoolExecutor(4) as pool:
        for done, (path, other) in enumerate(zip(paths, pool.map(_describe, paths), strict=True), 1):
            if (other.width, other.height) != (picture.width, picture.height):
                pool.shutdown(cancel_futures=True)
                raise UserError(
                    f"{path}: it is {other.width}x{other.height}, "
                    f"but {paths[0].name} is {picture.width}x{picture.height}"
                )
            picture = replace(
                picture, depth=max(picture.depth, other.depth), alpha=picture.alpha or other.alpha
            )
            if len(paths) > 100:
                reporter.progress("Checking frames", done, len(paths))
    return picture


def _describe(path: Path) -> Picture:
    image = read_image(path, keep_depth_and_alpha=True)
    height, width, channels = image.shape
    check_frame_size(path, height, width)
    if image.dtype not in (np.uint8, np.uint16):
        raise UserError(f"{path}: its samples are {image.dtype}, not 8- or 16-bit integers")
    return Picture(width, height, "rgb", 8 * image.itemsize, channels == 4 and _is_translucent(image))


def _is_translucent(rgba: np.ndarray) -> bool:
    return bool(rgba[..., 3].min() < np.iinfo(rgba.dtype).max)


def _widen(image: np.ndarray, picture: Picture) -> np.ndarray:
    if image.dtype != picture.dtype:
        image = image * np.uint16(257)
    if image.shape[2] != 3 + picture.alpha:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA if picture.alpha else cv2.COLOR_RGBA2RGB)
    return image
