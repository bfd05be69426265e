"""Where the source's times land in the output."""

from dataclasses import dataclass
from fractions import Fraction


@dataclass(frozen=True)
class TimeMap:
    origin: Fraction
    stop: Fraction | None
    slowmo: Fraction
    trims_start: bool
    """If not, sound from just before `origin` is kept: it primes the decoder."""

    def at(self, time: Fraction) -> Fraction:
        return (time - self.origin) * self.slowmo

    def span(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction] | None:
        """The output times of a subtitle or chapter, cut to the part that is shown."""
        if (self.stop is not None and start >= self.stop) or (start < self.origin and end <= self.origin):
            return None
        return self.at(max(start, self.origin)), self.at(end if self.stop is None else min(end, self.stop))
