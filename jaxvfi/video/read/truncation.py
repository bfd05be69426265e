"""Files that stop short of the length that they state. FFmpeg plays most of them without a word."""

import mmap
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO


def is_truncated(path: Path, format_name: str) -> bool:
    """Only a few bytes are read. A format that states no length passes."""
    check = _CHECKS.get(format_name)
    with path.open("rb") as file:
        return check is not None and check(file, path.stat().st_size)


def count_matroskas(path: Path) -> int | None:
    """How many recordings were joined in the file; None if one does not state its length."""
    count, end = 0, 0
    with path.open("rb") as file:
        while file.seek(end) == end and file.read(4) == b"\x1a\x45\xdf\xa3":
            if not (end := _matroska_end(file, end)):
                return None
            count += 1
    return count


def _quicktime(file: BinaryIO, size: int) -> bool:
    position = 0
    while position + 8 <= size:
        file.seek(position)
        length, kind = int.from_bytes(file.read(4)), file.read(4)
        if length == 1:
            length = int.from_bytes(file.read(8))
        if length < 8:
            return False
        position += length
        if position > size:
            # Some cameras append notes of their own, which are not boxes.
            return kind in (b"mdat", b"moof", b"moov")
    return False


def _matroska(file: BinaryIO, size: int) -> bool:
    return _matroska_end(file) > size


def _matroska_end(file: BinaryIO, position: int = 0) -> int:
    """Zero if it is not stated."""
    for _element in ("header", "segment"):
        file.seek(position + 4)
        field = file.read(8) or b"\xff"
        width = 9 - field[0].bit_length()
        unknown = (1 << 7 * width) - 1
        length = int.from_bytes(field[:width]) & unknown
        if length == unknown:
            return 0
        position += 4 + width + length
    return position


def _avi(file: BinaryIO, size: int) -> bool:
    position = 0
    while file.read(4) == b"RIFF":
        length = int.from_bytes(file.read(4), "little")
        if length == 0xFFFFFFFF:
            return False
        position = file.seek(position + 8 + length)
    return position > size


def _gif(file: BinaryIO, size: int) -> bool:
    file.seek(max(0, size - 256))
    return not file.read().rstrip(b"\0\r\n").endswith(b"\0;")


def _transport_stream(file: BinaryIO, size: int) -> bool:
    return all(size % packet_size for packet_size in (188, 192, 204))


def _y4m(file: BinaryIO, size: int) -> bool:
    """All frames have one length, which is where the second begins."""
    start = len(file.readline(1024))
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        second = content.find(b"FRAME\n", start + 1)
    return second > 0 and (size - start) % (second - start) > 0


_CHECKS: dict[str, Callable[[BinaryIO, int], bool]] = {
    "mov": _quicktime,
    "matroska": _matroska,
    "avi": _avi,
    "yuv4mpegpipe": _y4m,
    "gif": _gif,
    "mpegts": _transport_stream,
}
