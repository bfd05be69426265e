"""Single frames on disk. OpenCV reads the common formats, and FFmpeg the rest."""

from pathlib import Path

import av
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.images import IMAGE_SUFFIXES, divided_by_alpha, read_image
from jaxvfi.video.pixels.conversion import Unpacker
from jaxvfi.video.pixels.picture import Picture
from jaxvfi.video.read.opening import check_frame_size

_BY_FFMPEG = {".tga": "targa"} | {f".{name}": name for name in ("dpx", "exr", "gif", "pcx", "qoi", "sgi")}
_TAGGED = {".png": "png", ".webp": "webp", ".tif": "tiff", ".tiff": "tiff", ".jpg": "mjpeg", ".jpeg": "mjpeg"}

FRAME_SUFFIXES = IMAGE_SUFFIXES | set(_BY_FFMPEG) | {".avif", ".jp2", ".jfif", ".pnm", ".pbm"}


def read_still(path: Path, page: int = 0) -> np.ndarray:
    """Upright RGB or straight RGBA, in integers of 8 or 16 bits, or as linear light in floating point."""
    if path.suffix.lower() not in _BY_FFMPEG:
        image = read_image(path, keep_depth_and_alpha=True, page=page)
        check_frame_size(path, *image.shape[:2])
        if image.dtype.kind == "f":
            return _finite(image)
        if image.dtype not in (np.uint8, np.uint16):
            raise UserError(f"{path}: its samples are {image.dtype}, not 8- or 16-bit integers")
        return image
    frame = first_frame(path)
    if frame is None:
        raise UserError(f"{path}: not a readable image")
    check_frame_size(path, frame.height, frame.width)
    if path.suffix.lower() == ".exr":
        return _from_exr(frame)
    return Unpacker(Picture.of(frame).as_rgb())(frame)


def first_frame(path: Path) -> av.VideoFrame | None:
    """As FFmpeg decodes it, with its colour tags and profile. None if FFmpeg cannot."""
    name = (_BY_FFMPEG | _TAGGED).get(path.suffix.lower())
    if name is None:
        return None
    decoder: av.VideoCodecContext = av.CodecContext.create(name, "r")  # type: ignore[assignment]
    decoder.thread_count = 1
    try:
        return next(iter(decoder.decode(av.Packet(path.read_bytes()))), None)
    except av.FFmpegError:
        return None
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error


def _from_exr(frame: av.VideoFrame) -> np.ndarray:
    bits = frame.format.components[0].bits
    dtype = {16: "<f2", 32: "<f4"}.get(bits, "<u2") if "f" in frame.format.name else "<u2"
    planes = [
        np.frombuffer(bytes(plane), dtype).reshape(plane.height, -1)[:, : plane.width]
        for plane in frame.planes
    ]
    # The planes are green, blue, red and alpha.
    order = (0, 0, 0, 1)[: len(planes) + 2] if len(planes) < 3 else (2, 0, 1, 3)[: len(planes)]
    image = np.stack([planes[index] for index in order], axis=-1)
    image = _finite(image if image.dtype.kind == "f" else image / 65535)
    return divided_by_alpha(image) if image.shape[2] == 4 else image


def _finite(image: np.ndarray) -> np.ndarray:
    most = float(np.finfo(np.float16).max)
    return np.nan_to_num(image.astype(np.float32), posinf=most, neginf=-most)
