"""Where the source's times land in the output."""

from dataclasses import dataclass
from fractions import Fraction

from jaxvfi.video.retime.speed import Ramp


@dataclass(frozen=True)
class TimeMap:
    origin: Fraction
    stop: Fraction | None
    slowmo: Fraction
    ramp: Ramp
    trims_start: bool
    """If not, sound from just before `origin` is kept: it primes the decoder."""

    def at(self, time: Fraction) -> Fraction:
        return (self.ramp.elapsed(time) - self.ramp.elapsed(self.origin)) * self.slowmo

    def source_at(self, time: Fraction) -> Fraction:
        return self.ramp.reached(self.ramp.elapsed(self.origin) + time / self.slowmo)

    @property
    def stretches(self) -> bool:
        return self.slowmo != 1 or not self.ramp.is_plain

    def span(self, start: Fraction, end: Fraction) -> tuple[Fraction, Fraction] | None:
        """The output times of a subtitle or chapter, cut to the part that is shown."""
        if (self.stop is not None and start >= self.stop) or (start < self.origin and end <= self.origin):
            return None
        return self.at(max(start, self.origin)), self.at(end if self.stop is None else min(end, self.stop))
