"""Shards: files of records that can be read in any order.

A shard is its records, each a safetensors blob; then an (end offset, CRC-32) pair for each; then their
number; then `_MAGIC` and the format's version. Numbers are little-endian and 64 bits wide.
"""

import struct
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import overload

import numpy as np
import safetensors.numpy

from jaxvfi.errors import UserError
from jaxvfi.files import atomic_path

Record = dict[str, np.ndarray]

FORMAT_VERSION = 1
_MAGIC = b"jaxvfi\x00r"
_FOOTER = struct.Struct("<Q8sQ")
_ENTRY = np.dtype([("end", "<u8"), ("checksum", "<u8")])


class DamagedShard(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path}: damaged or incomplete.")
        self.path = path


def write_shard(path: Path, records: Iterable[Record]) -> None:
    """The file appears whole or not at all."""
    with atomic_path(path) as temporary, temporary.open("wb") as file:
        index = []
        for record in records:
            blob = safetensors.numpy.save(
                {key: np.asarray(value, order="C") for key, value in record.items()}
            )
            file.write(blob)
            index.append((file.tell(), zlib.crc32(blob)))
        file.write(np.array(index, _ENTRY).tobytes() + _FOOTER.pack(len(index), _MAGIC, FORMAT_VERSION))


def is_whole(path: Path) -> bool:
    try:
        _read_index(path)
    except UserError:
        return False
    return True


class Records(Sequence[Record]):
    """The records of several shards, end to end. Only their offsets are held, and threads may share it."""

    def __init__(self, paths: Iterable[Path]) -> None:
        self._paths = list(paths)
        self._indices = [_read_index(path) for path in self._paths]
        self._starts = [0, *accumulate(map(len, self._indices))]

    def __len__(self) -> int:
        return self._starts[-1]

    @overload
    def __getitem__(self, position: int) -> Record: ...
    @overload
    def __getitem__(self, position: slice) -> list[Record]: ...
    def __getitem__(self, position: int | slice) -> Record | list[Record]:
        number = range(len(self))[position]
        return [self._record(each) for each in number] if isinstance(number, range) else self._record(number)

    def _record(self, number: int) -> Record:
        shard = bisect_right(self._starts, number) - 1
        path, index, entry = self._paths[shard], self._indices[shard], number - self._starts[shard]
        start = int(index["end"][entry - 1]) if entry else 0
        blob = _read(path, start, int(index["end"][entry]) - start)
        if zlib.crc32(blob) != index["checksum"][entry]:
            raise DamagedShard(path)
        return safetensors.numpy.load(blob)


def _read_index(path: Path) -> np.ndarray:
    size = path.stat().st_size if path.is_file() else 0
    if size < _FOOTER.size:
        raise DamagedShard(path)
    count, magic, version = _FOOTER.unpack(_read(path, size - _FOOTER.size, _FOOTER.size))
    start = size - _FOOTER.size - count * _ENTRY.itemsize
    if magic == _MAGIC and version > FORMAT_VERSION:
        raise UserError(f"{path}: written in format {version}, which needs a newer jaxvfi.")
    if magic != _MAGIC or start < 0:
        raise DamagedShard(path)
    index = np.frombuffer(_read(path, start, count * _ENTRY.itemsize), _ENTRY)
    if count and (index["end"][-1] != start or (index["end"][1:] <= index["end"][:-1]).any()):
        raise DamagedShard(path)
    return index


def _read(path: Path, start: int, length: int) -> bytes:
    try:
        with path.open("rb") as file:
            file.seek(start)
            return file.read(length)
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
