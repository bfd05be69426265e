"""Still images on disk."""

import re
from pathlib import Path

import cv2
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.files import write_atomically

IMAGE_SUFFIXES = frozenset({".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm"})


def natural_order(path: Path) -> list[str | int]:
    """A sort key that puts 2.png before 10.png."""
    pieces = re.split(r"(\d+)", str(path).casefold())
    return [int(piece) if index % 2 else piece for index, piece in enumerate(pieces)]


def is_image(path: Path) -> bool:
    """Hidden files are not: macOS leaves a `._name.png` beside each picture on foreign disks."""
    return path.suffix.lower() in IMAGE_SUFFIXES and not path.name.startswith(".")


def list_images(folder: Path) -> list[Path]:
    return sorted((path for path in folder.iterdir() if is_image(path)), key=natural_order)


def read_image(path: Path, *, keep_depth_and_alpha: bool = False) -> np.ndarray:
    """An upright 8-bit RGB array; on request, 16-bit or RGBA where the file is."""
    try:
        content = np.fromfile(path, np.uint8)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error

    def decode(flags: int) -> np.ndarray:
        image = cv2.imdecode(content, flags) if content.size else None
        if image is None:
            raise UserError(f"{path}: not a readable image")
        return image

    if not keep_depth_and_alpha:
        return decode(cv2.IMREAD_COLOR_RGB)
    # Only IMREAD_UNCHANGED keeps alpha, and it alone ignores the EXIF orientation.
    stored = decode(cv2.IMREAD_UNCHANGED)
    if stored.ndim == 3 and stored.shape[2] == 4:
        return cv2.cvtColor(stored, cv2.COLOR_BGRA2RGBA)
    return cv2.cvtColor(decode(cv2.IMREAD_COLOR | cv2.IMREAD_ANYDEPTH), cv2.COLOR_BGR2RGB)


def write_image(path: Path, image: np.ndarray) -> None:
    """Write an 8- or 16-bit RGB or RGBA array in the format that the suffix names."""
    order = cv2.COLOR_RGBA2BGRA if image.shape[2] == 4 else cv2.COLOR_RGB2BGR
    _, content = cv2.imencode(path.suffix, cv2.cvtColor(image, order))
    write_atomically(path, content.tobytes())
