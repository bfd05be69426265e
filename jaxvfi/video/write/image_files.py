"""Frames as image files, with their colour profile, and a mark by which a later job knows them."""

import struct
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np

from jaxvfi.files import write_atomically
from jaxvfi.images import encode_image, tiff_entries
from jaxvfi.video.pixels import colour
from jaxvfi.video.pixels.conversion import to_av
from jaxvfi.video.pixels.hdr import StaticHdr
from jaxvfi.video.pixels.light import ColourSpace
from jaxvfi.video.pixels.picture import Picture

_PNG_HEADER = 33
_JPEG_SEGMENT = 65_000
_MARK_REACH = 1024
_EXR_PEAK = 128.0
"""Above the brightest HDR."""
_TIFF_ALPHA, _TIFF_PROFILE = 338, 34675


@dataclass(frozen=True)
class ImageKind:
    name: str
    deepest: int = 8
    holds_alpha: bool = False
    holds_profile: bool = False

    def fitted(self, picture: Picture) -> Picture:
        """What it can hold of a picture. PNG alone has tags for HDR and wide colour."""
        picture = picture.as_image()
        if self.name == "EXR":
            plain = replace(
                picture, profile=b"", primaries=colour.BT709, transfer=colour.UNSPECIFIED, hdr=StaticHdr()
            )
            return replace(plain, depth=32, peak=picture.peak or _EXR_PEAK)
        keeps_colours = self.holds_profile if picture.profile else self.name == "PNG" and not picture.peak
        picture = picture if keeps_colours else picture.in_srgb()
        return replace(
            picture, depth=min(picture.depth, self.deepest), alpha=picture.alpha and self.holds_alpha
        )


_JPEG, _TIFF = ImageKind("JPEG", holds_profile=True), ImageKind("TIFF", 16, True, True)

IMAGE_KINDS = {
    ".png": ImageKind("PNG", 16, True, True),
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": ImageKind("WebP", holds_alpha=True),
    ".dpx": ImageKind("DPX", 16, True),
    ".exr": ImageKind("EXR", 32, True),
    ".tga": ImageKind("TGA", holds_alpha=True),
    ".bmp": ImageKind("BMP"),
    ".ppm": ImageKind("PPM", 16),
    ".pgm": ImageKind("PGM", 16),
}


def write_frame(path: Path, image: np.ndarray, picture: Picture, *, marked: bool) -> None:
    """`picture` is one that the file's kind has `fitted`."""
    name, mark = IMAGE_KINDS[path.suffix.lower()].name, _mark(path) if marked else b""
    content = (
        _by_ffmpeg(name, image, picture)
        if name in ("DPX", "EXR", "TGA")
        else encode_image(path.suffix, image)
    )
    match name:
        case "PNG":
            content = content[:_PNG_HEADER] + _png_chunks(picture, mark) + content[_PNG_HEADER:]
        case "JPEG":
            start = 4 + int.from_bytes(content[4:6])
            content = content[:start] + _jpeg_segments(picture.profile, mark) + content[start:]
        case "TIFF":
            content = _with_tiff_tags(content, picture) + mark
        case "TGA":
            content = content[:-26] + mark + content[-26:]  # Its footer stays last.
        case _:
            content += mark
    write_atomically(path, content)


def is_own_frame(path: Path) -> bool:
    """Whether a job wrote this file under this name, and nothing has saved it since."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_MARK_REACH)
        file.seek(max(0, path.stat().st_size - _MARK_REACH))
        return _mark(path) in head + file.read()


def _by_ffmpeg(name: str, image: np.ndarray, picture: Picture) -> bytes:
    encoder: av.VideoCodecContext = av.CodecContext.create({"TGA": "targa"}.get(name, name.lower()), "w")  # type: ignore[assignment]
    if name == "EXR":
        if picture.alpha:
            image = np.concatenate([image[..., :3] * image[..., 3:], image[..., 3:]], axis=-1)
        frame = av.VideoFrame.from_ndarray(image, "gbrapf32le" if picture.alpha else "gbrpf32le")
        encoder.options = {"compression": "zip16"}
    else:
        frame = to_av(image, replace(picture, width=image.shape[1]))
    encoder.width, encoder.height, encoder.thread_count = frame.width, frame.height, 1
    encoder.pix_fmt = ("bgra" if picture.alpha else "bgr24") if name == "TGA" else frame.format.name
    return b"".join(map(bytes, encoder.encode(frame) + encoder.encode(None)))


def _mark(path: Path) -> bytes:
    return f"jaxvfi frame {path.name!a}".encode()


def _png_chunks(picture: Picture, mark: bytes) -> bytes:
    chunks = [b"tEXtSoftware\0" + mark] * bool(mark)
    if picture.profile:
        chunks.append(b"iCCPICC profile\0\0" + zlib.compress(picture.profile))
    elif picture.space != ColourSpace():
        chunks.append(b"cICP" + bytes([picture.primaries, picture.transfer, colour.RGB, 1]))
    return b"".join((len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks)


def _jpeg_segments(profile: bytes, mark: bytes) -> bytes:
    pieces = [profile[start : start + _JPEG_SEGMENT] for start in range(0, len(profile), _JPEG_SEGMENT)]
    segments = [(b"\xff\xfe", mark)] * bool(mark)
    segments += [
        (b"\xff\xe2", b"ICC_PROFILE\0" + bytes([i, len(pieces)]) + piece) for i, piece in enumerate(pieces, 1)
    ]
    return b"".join(marker + (len(body) + 2).to_bytes(2) + body for marker, body in segments)


def _with_tiff_tags(content: bytes, picture: Picture) -> bytes:
    """A new list of tags goes at the end. OpenCV's has no profile, and does not call alpha straight."""
    order, places = "<" if content[:2] == b"II" else ">", next(tiff_entries(content)).places
    entries = {tag: content[place - 8 : place + 4] for tag, place in places.items()}
    content += b"\0" * (len(content) % 2)
    if picture.alpha:
        entries[_TIFF_ALPHA] = struct.pack(f"{order}HHIHH", _TIFF_ALPHA, 3, 1, 2, 0)
    if picture.profile:
        entries[_TIFF_PROFILE] = struct.pack(
            f"{order}HHII", _TIFF_PROFILE, 7, len(picture.profile), len(content)
        )
        content += picture.profile + b"\0" * (len(picture.profile) % 2)
    listing = (
        struct.pack(f"{order}H", len(entries)) + b"".join(entries[tag] for tag in sorted(entries)) + bytes(4)
    )
    return content[:4] + struct.pack(f"{order}I", len(content)) + content[8:] + listing
