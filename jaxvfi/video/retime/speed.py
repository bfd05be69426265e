"""A speed that changes smoothly over the source's time."""

import itertools
from fractions import Fraction

import numpy as np

Points = tuple[tuple[Fraction, Fraction], ...]

_PIECES = 2048


class Ramp:
    """Eased between points of (time, speed), and held beyond them. Without points, the speed is 1."""

    def __init__(self, points: Points = (), zero: Fraction = Fraction(0)) -> None:
        """The points' times count from `zero`."""
        self._points = [(zero + time, speed) for time, speed in points] or [(zero, Fraction(1))]
        self.is_plain = all(speed == 1 for _, speed in self._points)
        edges = np.linspace(0, 1, _PIECES + 1)
        middles = (edges[1:] + edges[:-1]) / 2
        eased = middles**2 * (3 - 2 * middles)
        times, lengths = [np.zeros(1)], [np.zeros(1)]
        for (start, first), (end, last) in itertools.pairwise(self._points):
            times.append(float(start - self._points[0][0]) + edges[1:] * float(end - start))
            lengths.append(float(end - start) / _PIECES / (float(first) + float(last - first) * eased))
        self._times, self._elapsed = np.concatenate(times), np.cumsum(np.concatenate(lengths))

    def elapsed(self, time: Fraction) -> Fraction:
        """How long the source takes to play from the first point to `time`."""
        (start, first), (end, last) = self._points[0], self._points[-1]
        if time <= start:
            return (time - start) / first
        if time >= end:
            return Fraction(self._elapsed[-1]) + (time - end) / last
        return Fraction(float(np.interp(float(time - start), self._times, self._elapsed)))

    def reached(self, elapsed: Fraction) -> Fraction:
        """The inverse of `elapsed`."""
        (start, first), (end, last) = self._points[0], self._points[-1]
        if elapsed <= 0:
            return start + elapsed * first
        if (beyond := elapsed - Fraction(self._elapsed[-1])) >= 0:
            return end + beyond * last
        return start + Fraction(float(np.interp(float(elapsed), self._elapsed, self._times)))


STEADY = Ramp()
