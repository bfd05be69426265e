"""Animated WebP, which FFmpeg cannot read and OpenCV reads only whole. Its frames are patches on a canvas."""

import itertools
import statistics
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.images import riff_chunks
from jaxvfi.video.pixels.conversion import is_translucent
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.opening import check_frame_size
from jaxvfi.video.read.source import Source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame, from_time

_ANIMATED, _HAS_ALPHA = 0x02, 0x10
_CLEARS, _REPLACES = 0x01, 0x02
_FRAME_HEADER = 16
_ROUND_RATES = (12, 15, 24, 30, 48, 60)


def is_animated_webp(path: Path) -> bool:
    if path.suffix.lower() != ".webp" or not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(30)
    return len(head) == 30 and head[8:16] == b"WEBPVP8X" and bool(head[20] & _ANIMATED)


def open_webp(path: Path, timing: Timing, strict: bool) -> Source:
    content = np.memmap(path, mode="r").data
    chunks, damage = list(riff_chunks(content)), Damage(path, strict)
    if int.from_bytes(content[4:8], "little") + 8 > len(content):
        damage.stops_short()
    patches = [body for name, body in chunks if name == b"ANMF"]
    if not patches:
        raise UserError(f"{path}: it holds no whole frame")
    width, height = (_number(content, start) + 1 for start in (24, 27))
    check_frame_size(path, height, width)
    # Browsers show a frame of 10 ms or less for 100.
    delays = [delay if (delay := _number(patch, 12)) > 10 else 100 for patch in patches]
    usual = statistics.median_low(delays)
    rate = next((Fraction(one) for one in _ROUND_RATES if abs(1000 / one - usual) < 1), Fraction(1000, usual))
    # Whole milliseconds round a steady rate.
    lengths = [1 / rate if abs(delay - 1000 / rate) < 1 else Fraction(delay, 1000) for delay in delays]
    *times, end = itertools.accumulate(lengths, initial=Fraction(0))
    if timing.start >= end:
        raise UserError(f"{path}: --start is past the end of the video")
    profile = next((bytes(body) for name, body in chunks if name == b"ICCP"), b"")
    picture = Picture(width, height, "rgb", 8, alpha=True, profile=profile)
    picture = replace(picture, alpha=any(map(is_translucent, _canvases(path, patches, picture))))

    def read() -> Iterator[SourceFrame]:
        frames = (
            SourceFrame(
                time, end - time if time == times[-1] else 1 / rate, canvas[..., : 3 + picture.alpha].copy()
            )
            for time, canvas in zip(times, _canvases(path, patches, picture), strict=True)
        )
        return from_time(frames, timing.start)

    names = {b"ICCP": "the ICC profile", b"EXIF": "the EXIF data", b"XMP ": "the XMP data"}
    carried = frozenset(names[name] for name, _ in chunks if name in names)
    return Source(
        (path,),
        picture,
        rate,
        read,
        end,
        origin=timing.start,
        begin=timing.start,
        damage=damage,
        extras=carried,
    )


def _canvases(path: Path, patches: list[memoryview], picture: Picture) -> Iterator[np.ndarray]:
    canvas = np.zeros((picture.height, picture.width, 4), np.uint8)
    for index, patch in enumerate(patches):
        image, flags = _decode(patch), patch[15]
        left, top = 2 * _number(patch, 0), 2 * _number(patch, 3)
        area = canvas[top : top + _number(patch, 9) + 1, left : left + _number(patch, 6) + 1]
        if image is None or image.shape != area.shape:
            raise UserError(f"{path}: frame {index} is damaged")
        area[...] = image if flags & _REPLACES or not is_translucent(image) else _over(image, area)
        yield canvas
        if flags & _CLEARS:
            area[...] = 0


def _decode(patch: memoryview) -> np.ndarray | None:
    """As a still image, under a header of its own."""
    body = b"WEBPVP8X\x0a\0\0\0" + bytes([_HAS_ALPHA, 0, 0, 0]) + patch[6:12] + patch[_FRAME_HEADER:]
    still = np.frombuffer(b"RIFF" + len(body).to_bytes(4, "little") + body, np.uint8)
    image = cv2.imdecode(still, cv2.IMREAD_UNCHANGED)
    return (
        None
        if image is None
        else cv2.cvtColor(image, cv2.COLOR_BGRA2RGBA if image.shape[2] == 4 else cv2.COLOR_BGR2RGBA)
    )


def _over(top: np.ndarray, ground: np.ndarray) -> np.ndarray:
    opacity = top[..., 3:] / np.float32(255)
    through = ground[..., 3:] / np.float32(255) * (1 - opacity)
    colours = (top[..., :3] * opacity + ground[..., :3] * through) / np.maximum(opacity + through, 1e-6)
    return np.concatenate([colours, 255 * (opacity + through)], axis=-1).round()


def _number(content: memoryview, start: int) -> int:
    return int.from_bytes(content[start : start + 3], "little")
