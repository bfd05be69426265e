"""Which three frames of a clip make an example."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np


class Triplet(NamedTuple):
    """Frame numbers, counted from 0."""

    first: int
    target: int
    last: int

    @property
    def gap(self) -> int:
        return self.last - self.first

    @property
    def is_symmetric(self) -> bool:
        return self.first + self.last == 2 * self.target

    @property
    def t(self) -> float:
        """The target's time if the frames are evenly spaced."""
        return (self.target - self.first) / self.gap


def triplets_ending_at(last: int, earliest: int, gaps: range, midpoint_only: bool) -> list[Triplet]:
    triplets = (
        Triplet(first, target, last)
        for first in range(max(earliest, last - gaps.stop + 1), last - gaps.start + 1)
        for target in range(first + 1, last)
    )
    return [triplet for triplet in triplets if triplet.is_symmetric or not midpoint_only]


def draw_triplet(rng: np.random.Generator, choices: Sequence[Triplet]) -> Triplet:
    """Every gap is equally likely, though wide ones have more targets."""
    gap = rng.choice(sorted({triplet.gap for triplet in choices}))
    matching = [triplet for triplet in choices if triplet.gap == gap]
    return matching[rng.integers(len(matching))]


def time_of(stamps: Sequence[float]) -> float:
    """The t of the middle one of three timestamps, or NaN if they do not advance."""
    first, target, last = stamps
    return float((target - first) / (last - first)) if first < target < last else float("nan")
