"""Clips: runs of frames, wherever they are stored."""

import os
import zlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from jaxvfi.data.sets.triplets import Triplet, triplets_ending_at
from jaxvfi.errors import UserError
from jaxvfi.images import read_image

TimedFrames = Iterator[tuple[float, np.ndarray]]
Wanted = Callable[[int], bool]

_SIGNATURE_BYTES = 2**15


class DamagedClip(UserError):
    """Its frames cannot be read, or differ in size."""


def _everything(index: int) -> bool:
    return True


class Clip(ABC):
    name: str
    """Unique in its data set, and the same wherever that lies."""

    @property
    @abstractmethod
    def files(self) -> Sequence[Path]:
        """What the frames are read from."""

    @property
    @abstractmethod
    def length(self) -> int:
        """The number of frames."""

    @property
    def identity(self) -> Hashable:
        """Equal for two clips that are the same frames on disk, by whatever path they were found."""
        return self.files[0].resolve()

    @property
    def signature(self) -> str:
        """Equal for copies too, under any name: from the size of its middle file and a sample of that."""
        path = self.files[len(self.files) // 2]
        try:
            with path.open("rb") as file:
                size = file.seek(0, os.SEEK_END)
                file.seek(max(size - _SIGNATURE_BYTES, 0) // 2)
                return f"{size:x}-{zlib.crc32(file.read(_SIGNATURE_BYTES)):x}"
        except OSError:  # Whoever reads its frames names it.
            return str(path)

    @abstractmethod
    def frames(self, wanted: Wanted = _everything) -> TimedFrames:
        """The timestamp and uint8 RGB picture of each frame whose number is wanted."""


class VideoClip(Clip):
    def __init__(self, name: str, path: Path) -> None:
        self.name, self._path = name, path

    @property
    def files(self) -> Sequence[Path]:
        return [self._path]

    @cached_property
    def length(self) -> int:
        reader = self._reader()
        with _as_damage():
            return reader.count_frames(self._path)

    def frames(self, wanted: Wanted = _everything) -> TimedFrames:
        reader = self._reader()
        with _as_damage():
            for time, frame in reader.read_rgb(self._path, wanted=wanted):
                yield float(time), frame

    def _reader(self) -> Any:
        try:
            return import_module("jaxvfi.video.reader")
        except ImportError as error:
            raise UserError(f"{self._path}: reading video needs PyAV; see `jaxvfi pack`.") from error


class FrameClip(Clip):
    """A clip whose frames can be read in any order."""

    @abstractmethod
    def _load(self, indices: Sequence[int]) -> Iterable[np.ndarray]:
        """The pictures, unchecked."""

    def _label(self, index: int) -> str:
        return f"{self.name}, frame {index}"

    def stamps(self) -> Sequence[float]:
        return range(self.length)

    def triplets(self, gaps: range, midpoint_only: bool) -> list[Triplet]:
        """Those fit to train on."""
        ends = range(self.length)
        return [triplet for end in ends for triplet in triplets_ending_at(end, 0, gaps, midpoint_only)]

    def read(self, indices: Sequence[int]) -> list[np.ndarray]:
        return list(self._checked(indices))

    def frames(self, wanted: Wanted = _everything) -> TimedFrames:
        indices, stamps = list(filter(wanted, range(self.length))), self.stamps()
        yield from zip((stamps[index] for index in indices), self._checked(indices), strict=True)

    def _checked(self, indices: Sequence[int]) -> Iterable[np.ndarray]:
        shape = None
        for index, frame in zip(indices, self._load(indices), strict=True):
            if frame.shape != (shape := shape or frame.shape):
                raise DamagedClip(
                    f"{self._label(index)}: its size is {frame.shape[1]}x{frame.shape[0]}, "
                    f"but {self._label(indices[0])} is {shape[1]}x{shape[0]}."
                )
            yield frame


class StoredRun(FrameClip):
    """One of the many runs of encoded frames in a pack or a TFDS data set."""

    def __init__(self, name: str, container: Path) -> None:
        self.name, self._container = name, container

    @abstractmethod
    def _encoded(self) -> Sequence[bytes | np.ndarray]:
        """The picture file of each frame."""

    @abstractmethod
    def _sound_triplets(self) -> list[Triplet] | None:
        """Those that screening passed, if the run was screened."""

    @property
    def files(self) -> Sequence[Path]:
        return [self._container]

    @property
    def identity(self) -> Hashable:
        return self._container.resolve(), self.name

    @property
    def signature(self) -> str:
        return f"{self._container.name}:{self.name}"

    def triplets(self, gaps: range, midpoint_only: bool) -> list[Triplet]:
        triplets, sound = super().triplets(gaps, midpoint_only), self._sound_triplets()
        return triplets if sound is None else sorted(set(triplets) & set(sound))

    def _load(self, indices: Sequence[int]) -> Iterable[np.ndarray]:
        pictures = self._encoded()
        for index in indices:
            frame = cv2.imdecode(np.frombuffer(pictures[index], np.uint8), cv2.IMREAD_COLOR_RGB)
            if frame is None:
                raise DamagedClip(f"{self._container}: {self._label(index)} is not a readable picture.")
            yield frame


class ImageClip(FrameClip):
    def __init__(self, name: str, folder: Path, members: Sequence[str]) -> None:
        self.name, self._folder, self._members = name, folder, members

    @property
    def files(self) -> Sequence[Path]:
        return [self._folder / member for member in self._members]

    @property
    def length(self) -> int:
        return len(self._members)

    def _label(self, index: int) -> str:
        return str(self._folder / self._members[index])

    def _load(self, indices: Sequence[int]) -> Iterable[np.ndarray]:
        with _as_damage():
            yield from (read_image(self._folder / self._members[index]) for index in indices)


@contextmanager
def _as_damage() -> Iterator[None]:
    try:
        yield
    except UserError as error:
        raise DamagedClip(str(error)) from error
