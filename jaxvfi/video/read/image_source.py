"""A folder or a list of images as a `Source`."""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.images import count_pages, list_images
from jaxvfi.reporting import Reporter
from jaxvfi.video.pixels.conversion import is_translucent
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.header import Header, extras
from jaxvfi.video.read.image_files import FRAME_SUFFIXES, first_frame, read_still
from jaxvfi.video.read.opening import open_container
from jaxvfi.video.read.source import Source
from jaxvfi.video.read.webp import is_animated_webp
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame

IMAGE_RATE = Fraction(30)

_NAMED = 5
_Page = tuple[Path, int]


def open_folder(folder: Path, timing: Timing, reporter: Reporter) -> Source:
    images = list_images(folder, FRAME_SUFFIXES)
    others = sorted(
        path.name for path in set(folder.iterdir()) - set(images) if not path.name.startswith(".")
    )
    if not images:
        raise UserError(
            f"{folder}: the folder holds no images that can be read"
            + f", only {_some(others)}" * bool(others)
        )
    source = open_sequence(images, timing, reporter)
    if others:
        source.notes.append(f"Left out of {folder}, not being frames that can be read: {_some(others)}.")
    return source


def open_sequence(images: list[Path], timing: Timing, reporter: Reporter) -> Source:
    source = open_images(images, timing, reporter)
    if gaps := _gaps(images):
        source.notes.append(f"The numbers skip after {_some(gaps)}; the frames are taken as evenly spaced.")
    return source


def open_images(paths: list[Path], timing: Timing, reporter: Reporter) -> Source:
    rate = timing.input_fps or IMAGE_RATE
    pages = [(path, page) for path in paths for page in range(count_pages(path))]
    skipped = math.ceil(timing.start * rate)
    # One frame beyond the duration is what the last new frames move towards.
    chosen = pages[skipped:][: None if timing.duration is None else int(timing.duration * rate) + 2]
    if not chosen:
        raise UserError(f"{paths[0].parent}: --start is past the last frame")
    picture, notes, carried = _survey(chosen, reporter), [], frozenset[str]()
    if (first := first_frame(chosen[0][0])) is not None:
        tags, carried = Picture.of(first), extras(first, Header())
        picture = replace(picture, profile=tags.profile)
        # The tags of DPX are not to be trusted: FFmpeg writes "linear" into every file.
        if chosen[0][0].suffix.lower() == ".png":
            picture = replace(picture, primaries=tags.primaries, transfer=tags.transfer)
        last = first_frame(chosen[-1][0])
        if last is not None and Picture.of(last).profile != tags.profile:
            notes.append(f"The images' ICC profiles differ; all are taken to be like {chosen[0][0].name}.")
    if animated := [path.name for path in paths if is_animated(path)]:
        notes.append(f"Left out: all but the first frame of {_some(animated)}.")

    def read() -> Iterator[SourceFrame]:
        for index, page in enumerate(chosen):
            yield SourceFrame(index / rate, 1 / rate, _widen(read_still(*page), picture))

    return Source(
        tuple(paths),
        picture,
        rate,
        read,
        len(chosen) / rate,
        zero=-skipped / rate,
        extras=carried,
        first_number=frame_number(chosen[0][0]) or 0,
        notes=notes,
    )


def is_animated(path: Path) -> bool:
    if path.suffix.lower() == ".png":
        with path.open("rb") as file:
            return b"acTL" in file.read(4096).partition(b"IDAT")[0]
    if path.suffix.lower() == ".gif":
        with suppress(UserError), open_container(path) as container:
            return container.streams[0].frames > 1
    return is_animated_webp(path)


def frame_number(path: Path) -> int | None:
    numbers = re.findall(r"\d+", path.stem)
    return int(numbers[-1]) if numbers else None


def _gaps(paths: list[Path]) -> list[str]:
    """The files after which the numbers step further than they usually do."""
    numbered = [(path, number) for path in paths if (number := frame_number(path)) is not None]
    steps = [(path, after - before) for (path, before), (_, after) in itertools.pairwise(numbered)]
    usual = min((step for _, step in steps if step > 0), default=1)
    return [path.name for path, step in steps if step > usual]


def _some(names: Sequence[str]) -> str:
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def _survey(pages: list[_Page], reporter: Reporter) -> Picture:
    """Read every image once, for a description that holds them all."""
    picture, name = _describe(pages[0]), pages[0][0].name
    with ThreadPoolExecutor(4) as pool:
        try:
            for done, ((path, page), other) in enumerate(
                zip(pages, pool.map(_describe, pages), strict=True), 1
            ):
                label = f"{path}, page {page + 1}" if page else path
                if (other.width, other.height) != (picture.width, picture.height):
                    sizes = [f"{one.width}x{one.height}" for one in (other, picture)]
                    raise UserError(f"{label}: it is {sizes[0]}, but {name} is {sizes[1]}")
                if bool(other.peak) != bool(picture.peak):
                    raise UserError(f"{label}: only one of it and {name} is in floating point")
                depth, peak = max(picture.depth, other.depth), max(picture.peak, other.peak)
                picture = replace(picture, depth=depth, peak=peak, alpha=picture.alpha or other.alpha)
                if len(pages) > 100:
                    reporter.progress("Checking frames", done, len(pages))
        finally:
            pool.shutdown(cancel_futures=True)
    return picture


def _describe(page: _Page) -> Picture:
    image = read_still(*page)
    height, width, channels = image.shape
    # A power of two, so that few programs are compiled.
    peak = 2.0 ** math.ceil(math.log2(max(1, np.abs(image).max()))) if image.dtype.kind == "f" else 0
    return Picture(
        width, height, "rgb", 8 * image.itemsize, channels == 4 and is_translucent(image), peak=peak
    )


def _widen(image: np.ndarray, picture: Picture) -> np.ndarray:
    if image.dtype != picture.dtype:
        image = image * np.uint16(257)
    if image.shape[2] != 3 + picture.alpha:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA if picture.alpha else cv2.COLOR_RGBA2RGB)
    return image
