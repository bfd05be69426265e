"""A source frame in its place in time."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol, TypeVar

import numpy as np

from jaxvfi.inference.formats import Frame


@dataclass(frozen=True)
class SourceFrame:
    time: Fraction
    duration: Fraction
    """The usual time until the picture changes; for the last frame, how long it stays."""
    frame: Frame
    field: int | None = None
    """For a frame made from one field, the first row of that field."""
    grey: np.ndarray | None = None
    """Its luma, reduced, once it has been measured."""
    follows_cut: bool = False
    repeats: tuple[Fraction, ...] = ()
    """The times of the copies of it that were dropped."""
    is_copy: bool = False
    """Shown again, to end a pause or to close a loop."""

    @property
    def end(self) -> Fraction:
        return self.time + self.duration


class _HasTime(Protocol):
    @property
    def time(self) -> Fraction: ...


T = TypeVar("T", bound=_HasTime)


def from_time(frames: Iterator[T], time: Fraction) -> Iterator[T]:
    """From the frame that is on display at `time`."""
    shown = next(frames)
    for frame in frames:
        if frame.time > time:
            return itertools.chain([shown, frame], frames)
        shown = frame
    return iter([shown])
