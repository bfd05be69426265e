"""Triplets from a Python object that has a length and an index, such as a list or a PyTorch `Dataset`."""

import hashlib
import operator
from collections.abc import Hashable, Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from jaxvfi.data.sets.clips import FrameClip
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.triplets import Triplet
from jaxvfi.errors import UserError

_FORM = "(first, target, last) or (first, target, last, t)"


class Item(FrameClip):
    """It is read anew each time, so the set need not fit in memory."""

    def __init__(self, items: Any, index: int) -> None:
        self.name, self._items, self._index = f"item {index}", items, index
        self._t: float | None = None

    @property
    def files(self) -> Sequence[Path]:
        return []

    @property
    def length(self) -> int:
        return 3

    @property
    def identity(self) -> Hashable:
        return id(self._items), self._index

    @property
    def signature(self) -> str:
        frames, t = self._read()
        return hashlib.sha256(
            b"".join([*(frame.tobytes() for frame in frames), t.hex().encode()])
        ).hexdigest()

    def stamps(self) -> Sequence[float]:
        return 0.0, self._read()[1] if self._t is None else self._t, 1.0

    def triplets(self, gaps: range, midpoint_only: bool) -> list[Triplet]:
        if midpoint_only and (t := self.stamps()[1]) != 0.5:
            raise UserError(f"The data's {self.name} has t = {t}, but this model predicts only t = 0.5.")
        return [Triplet(0, 1, 2)]

    def _load(self, indices: Sequence[int]) -> Iterable[np.ndarray]:
        frames = self._read()[0]
        return [frames[index] for index in indices]

    def _read(self) -> tuple[list[np.ndarray], float]:
        item = self._items[self._index]
        try:
            first, target, last, *rest = item
            [t] = map(float, rest or [0.5])
        except (TypeError, ValueError) as error:
            raise UserError(f"The data's {self.name} must be {_FORM}: {error}") from error
        if not 0 < t < 1:
            raise UserError(f"The data's {self.name} has t = {t}, which must lie between 0 and 1.")
        self._t = t
        return [self._picture(np.asarray(frame)) for frame in (first, target, last)], t

    def _picture(self, frame: np.ndarray) -> np.ndarray:
        if frame.ndim != 3 or frame.shape[2] != 3 or not frame.size:
            raise UserError(
                f"The data's {self.name} must be {_FORM}, with frames of shape (height, width, 3), "
                f"not {frame.shape}."
            )
        if frame.dtype == np.uint8:
            return np.ascontiguousarray(frame)
        # The margin admits the overshoot of a resampling filter, but not a 0-255 or -1..1 scale.
        if frame.dtype.kind != "f" or not -0.25 <= frame.min() <= frame.max() <= 1.25:
            raise UserError(f"The data's {self.name} must hold uint8 frames, or floats from 0 to 1.")
        return np.ascontiguousarray(np.rint(frame.clip(0, 1) * 255), np.uint8)


def open_indexable(items: Any, name: str) -> Dataset:
    try:
        count = operator.length_hint(items) if hasattr(items, "__getitem__") else 0
    except TypeError:
        count = 0
    if not count:
        raise UserError(f"Data is a path, or has a length above 0 and gives {_FORM} for each index.")
    clips = [Item(items, index) for index in range(count)]
    if clips[0].signature != clips[0].signature:
        raise UserError(
            "The data gives different frames each time an item is read. Turn its random augmentation off: "
            "training crops and flips by itself, in step with the flow."
        )
    return Dataset(name, clips, clips)
