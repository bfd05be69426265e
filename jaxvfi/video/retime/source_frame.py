"""A source frame in its place in time."""

from dataclasses import dataclass
from fractions import Fraction

from jaxvfi.inference.formats import Frame


@dataclass(frozen=True)
class SourceFrame:
    time: Fraction
    duration: Fraction
    frame: Frame
    follows_cut: bool = False
    repeats_before: int = 0
    """How many duplicates were dropped just before it."""

    @property
    def end(self) -> Fraction:
        return self.time + self.duration
