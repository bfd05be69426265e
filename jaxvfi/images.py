"""Still images on disk."""

import re
import struct
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.files import write_atomically

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})

_SUBFILE, _ORIENTATION, _EXTRA_SAMPLES = 254, 274, 338
_STRAIGHT, _PREMULTIPLIED = 2, 1


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts 2.png before 10.png."""
    pieces = re.split(r"(\d+)", str(path).casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def is_image(path: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> bool:
    """Hidden files are not: macOS leaves a `._name.png` beside each picture on foreign disks."""
    return path.suffix.lower() in suffixes and not path.name.startswith(".")


def list_images(folder: Path, suffixes: Collection[str] = IMAGE_SUFFIXES) -> list[Path]:
    return sorted((path for path in folder.iterdir() if is_image(path, suffixes)), key=natural_order)


def read_image(path: Path, *, keep_depth_and_alpha: bool = False, page: int = 0) -> np.ndarray:
    """An upright 8-bit RGB array; on request, 16-bit or straight RGBA where the file is. A TIFF has pages."""
    try:
        # Changes to a mapped file stay in memory.
        content = np.memmap(path, mode="c") if page else np.fromfile(path, np.uint8)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    tags = _pages(path, path.stat().st_mtime_ns)[page] if page else next(tiff_entries(content.data), None)
    alpha_kind = tags.number(content.data, _EXTRA_SAMPLES) if tags else None
    if tags:
        struct.pack_into(tags.order + tags.pointer, content.data, struct.calcsize(tags.pointer), tags.start)
    if tags and alpha_kind == _STRAIGHT:
        # Or OpenCV would multiply 8-bit colours by their alpha.
        struct.pack_into(f"{tags.order}H", content.data, tags.places[_EXTRA_SAMPLES], _PREMULTIPLIED)

    def decode(flags: int) -> np.ndarray:
        with suppress(cv2.error):
            if (image := cv2.imdecode(content, flags)) is not None:
                return image
        raise UserError(f"{path}: not a readable image")

    if not keep_depth_and_alpha:
        return decode(cv2.IMREAD_COLOR_RGB)
    # Only IMREAD_UNCHANGED keeps alpha, and it alone ignores the EXIF orientation.
    stored = decode(cv2.IMREAD_UNCHANGED)
    if stored.ndim == 3 and stored.shape[2] == 4:
        rgba = _upright(cv2.cvtColor(stored, cv2.COLOR_BGRA2RGBA), _exif(content.data))
        return divided_by_alpha(rgba) if alpha_kind == _PREMULTIPLIED else rgba
    return cv2.cvtColor(decode(cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH), cv2.COLOR_BGR2RGB)


def count_pages(path: Path) -> int:
    if path.suffix.lower() not in (".tif", ".tiff") or not path.is_file() or not path.stat().st_size:
        return 1
    return max(1, len(_pages(path, path.stat().st_mtime_ns)))


def encode_image(suffix: str, image: np.ndarray) -> bytes:
    """An 8- or 16-bit RGB or RGBA array in the format that the suffix names. PGM holds only its grey."""
    order = cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
    with suppress(cv2.error):
        done, content = cv2.imencode(
            suffix, cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if suffix.lower() == ".pgm" else order)
        )
        if done:
            return content.tobytes()
    raise UserError(f"An image of {image.shape[1]}x{image.shape[0]} cannot be written as '{suffix}'.")


def write_image(path: Path, image: np.ndarray) -> None:
    write_atomically(path, encode_image(path.suffix, image))


@dataclass(frozen=True)
class TiffTags:
    """The tags of one page of a TIFF, or of EXIF data, which has the same form."""

    order: str
    pointer: str
    """How `struct` spells an offset, which is twice as wide in a BigTIFF."""
    start: int
    places: dict[int, int]
    """Where each tag's value lies."""

    def number(self, content: bytes | memoryview, tag: int, form: str = "H") -> int | None:
        return (
            struct.unpack_from(self.order + form, content, self.places[tag])[0]
            if tag in self.places
            else None
        )


def tiff_entries(content: bytes | memoryview) -> Iterator[TiffTags]:
    """Nothing for other content."""
    kinds = {b"II*\0": "<HI", b"MM\0*": ">HI", b"II+\0": "<QQ", b"MM\0+": ">QQ"}
    if (kind := kinds.get(bytes(content[:4]))) is None:
        return
    order, counter, pointer = kind[0], kind[1], kind[2]
    width, seen = struct.calcsize(pointer), {0}
    with suppress(struct.error, OverflowError):
        (start,) = struct.unpack_from(order + pointer, content, width)
        while start not in seen:
            seen.add(start)
            first, size = start + struct.calcsize(counter), 4 + 2 * width
            end = first + size * struct.unpack_from(order + counter, content, start)[0]
            (following,) = struct.unpack_from(order + pointer, content, end)
            places = {
                struct.unpack_from(f"{order}H", content, at)[0]: at + 4 + width
                for at in range(first, end, size)
            }
            yield TiffTags(order, pointer, start, places)
            start = following


def riff_chunks(content: memoryview) -> Iterator[tuple[bytes, memoryview]]:
    """The name and body of each whole chunk of a WebP."""
    start = 12
    while (end := start + 8 + int.from_bytes(content[start + 4 : start + 8], "little")) <= len(content):
        yield bytes(content[start : start + 4]), content[start + 8 : end]
        start = end + end % 2


@lru_cache(4)
def _pages(path: Path, modified: int) -> list[TiffTags]:
    """Without thumbnails."""
    content = np.memmap(path, mode="r").data
    pages = enumerate(tiff_entries(content))
    return [tags for index, tags in pages if not (index and (tags.number(content, _SUBFILE, "I") or 0) & 1)]


def _exif(content: memoryview) -> bytes:
    """That of a PNG or a WebP. OpenCV turns a TIFF by itself."""
    if content[:4] == b"RIFF":
        return next(
            (bytes(body) for name, body in riff_chunks(content) if name == b"EXIF"), b""
        ).removeprefix(b"Exif\0\0")
    start = 8
    while content[1:4] == b"PNG" and start < len(content):
        end = start + 8 + int.from_bytes(content[start : start + 4])
        if content[start + 4 : start + 8] == b"eXIf":
            return bytes(content[start + 8 : end])
        start = end + 4
    return b""


def _upright(image: np.ndarray, exif: bytes) -> np.ndarray:
    tags = next(tiff_entries(exif), None)
    orientation = tags.number(exif, _ORIENTATION) if tags else None
    image = image.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else image
    down, across = -1 if orientation in (3, 4, 7, 8) else 1, -1 if orientation in (2, 3, 6, 7) else 1
    return np.ascontiguousarray(image[::down, ::across])


def divided_by_alpha(rgba: np.ndarray) -> np.ndarray:
    """Premultiplied colours made straight, in place."""
    white = np.iinfo(rgba.dtype).max if rgba.dtype.kind == "u" else 1
    colours = rgba[..., :3] * (np.float32(white) / np.where(rgba[..., 3:] > 0, rgba[..., 3:], white))
    rgba[..., :3] = np.minimum(colours + 0.5, white) if white > 1 else colours
    return rgba
