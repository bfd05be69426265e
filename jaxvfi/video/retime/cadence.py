"""Steady patterns of repeats in a run of frames or fields, such as 24 pictures in 30 frames.

Compression makes repeats differ a little, and real motion can be as small as that. So a repeat is a step that
changes far less than the steps on both sides of it. A pattern begins where several repeats fall exactly as it
says, and holds through stillness until a step contradicts it.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import cache

import jax

from jaxvfi.video.retime.source_frame import SourceFrame

_LONGEST_RUN = 5
# Changes are in 8-bit levels.
_NOISE = 4.0
_MOST_CHANGE, _MOST_SHARE = 12.0, 0.4
"""Of a step that counts as a repeat on its own evidence."""
_MOST_DOUBTFUL_CHANGE, _MOST_DOUBTFUL_SHARE = 30.0, 0.75
"""Of one where a pattern expects a repeat, as when a key frame falls on it."""
_LEAST_RUNS, _LEAST_SPAN, _LEAST_SEEN = 3, 6, 0.7
_LOOKAHEAD_BYTES, _LOOKAHEAD_FRAMES = 300 << 20, (16, 80)
_STEADY = 0.25


@dataclass(frozen=True)
class Pattern:
    ratio: Fraction
    """Pictures for each frame."""
    phase: int

    def picture(self, index: int) -> int:
        return (index + self.phase) * self.ratio.numerator // self.ratio.denominator

    def repeats_at(self, index: int) -> bool:
        return self.picture(index) == self.picture(index - 1)

    def lateness(self, index: int) -> Fraction:
        """By how many frames this one comes after its picture's own moment."""
        return index + self.phase - self.picture(index) / self.ratio

    def lateness_of_start(self, index: int) -> Fraction:
        """The same for the first frame that shows this one's picture."""
        return self.lateness(index) % 1

    @property
    def mean_lateness(self) -> Fraction:
        return Fraction(self.ratio.numerator - 1, 2 * self.ratio.numerator)


@dataclass(frozen=True)
class Step:
    """A frame, and what is known of the step that leads to it."""

    frame: SourceFrame
    pattern: Pattern | None
    is_repeat: bool
    """By the pattern."""
    run: int
    """The length of the run of evident repeats that it is part of, or 0."""
    time: Fraction
    """Its picture's own moment, if there is a pattern."""


def find_cadence(
    frames: Iterable[SourceFrame],
    change: Callable[[SourceFrame, SourceFrame], float],
    ratios: Callable[[Fraction], tuple[Fraction, ...]],
    *,
    allows_more_repeats: bool = False,
) -> Iterator[Step]:
    """`ratios` gives those to try at a frame rate. With `allows_more_repeats`, only motion ends a pattern."""
    window = _Window(iter(frames), change)
    pattern: Pattern | None = None
    recent, recent_until, delay = None, 0, Fraction(0)
    for index in itertools.count():
        if not window.has(index):
            return
        frame = window.frame(index)
        if pattern and not window.allows(index, pattern.repeats_at(index), allows_more_repeats):
            recent, recent_until, pattern = pattern.ratio, index + pattern.ratio.denominator, None
        if not pattern and frame.duration:
            known = recent if index <= recent_until else None
            pattern = _search(window, index, ratios(1 / frame.duration), known, allows_more_repeats)
            if pattern:
                # The very first picture keeps its time, and later ones stray as little as they can.
                delay = pattern.mean_lateness if index else pattern.lateness_of_start(0)
                usual = frame.duration
        time = frame.time - (pattern.lateness(index) - delay) * usual if pattern else frame.time
        is_repeat = bool(pattern and index and pattern.repeats_at(index) and window.may_repeat(index))
        yield Step(frame, pattern, is_repeat, window.run(index), time)
        window.release(index)


class _Window:
    """The frames not yet passed on, and the changes around them. It reads no further than it is asked."""

    def __init__(
        self, frames: Iterator[SourceFrame], change: Callable[[SourceFrame, SourceFrame], float]
    ) -> None:
        self._source, self._measure = frames, change
        self._frames: deque[SourceFrame] = deque()
        self._first, self._last = 0, None
        self._changes: dict[int, float] = {}
        self._unsteady: set[int] = set()
        self._runs: dict[int, int] = {}
        self.reach = 0

    def has(self, index: int) -> bool:
        while (count := self._first + len(self._frames)) <= index:
            frame, last = next(self._source, None), self._last
            if frame is None:
                return False
            if last is None:
                size = sum(getattr(plane, "nbytes", 1) for plane in jax.tree.leaves(frame.frame))
                self.reach = min(
                    max(_LOOKAHEAD_BYTES // (size or 1), _LOOKAHEAD_FRAMES[0]), _LOOKAHEAD_FRAMES[1]
                )
            elif abs(frame.time - last.end) > _STEADY * last.duration:
                self._unsteady.add(count)
            self._changes[count] = math.inf if last is None else self._measure(last, frame)
            self._frames.append(frame)
            self._last = frame  # type: ignore[assignment]
        return True

    def frame(self, index: int) -> SourceFrame:
        return self._frames[index - self._first]

    def release(self, index: int) -> None:
        self._frames.popleft()
        self._first += 1
        self._changes.pop(index - _LONGEST_RUN - 1, None)
        self._runs.pop(index - 1, None)
        self._unsteady.discard(index)

    def allows(self, index: int, repeat: bool, more_repeats: bool) -> bool:
        if not index:
            return True
        if index in self._unsteady:
            return False
        return self.may_repeat(index) if repeat else more_repeats or not self.run(index)

    def run(self, index: int) -> int:
        if index not in self._runs:
            self._runs[index] = self._run(index) if self._change(index) < _MOST_CHANGE else 0
        return self._runs[index]

    def may_repeat(self, index: int) -> bool:
        change = self._change(index)
        if not _NOISE <= change < _MOST_DOUBTFUL_CHANGE:
            return change < _NOISE
        sides = (range(index - _LONGEST_RUN, index), range(index + 1, index + _LONGEST_RUN + 1))
        peaks = [max(filter(math.isfinite, map(self._change, side)), default=0) for side in sides]
        # At either end of the video, one side has to do.
        is_inside = index > _LONGEST_RUN and self.has(index + _LONGEST_RUN)
        return change < _MOST_DOUBTFUL_SHARE * (min(peaks) if is_inside else max(peaks))

    def _run(self, index: int) -> int:
        for length in range(_LONGEST_RUN, 0, -1):
            for start in range(max(1, index - length + 1), index + 1):
                most = max(map(self._change, range(start, start + length)))
                if most < _MOST_CHANGE:
                    edge = min(self._change(start - 1), self._change(start + length))
                    if edge >= _NOISE and most < _MOST_SHARE * edge:
                        return length
        return 0

    def _change(self, index: int) -> float:
        if index not in self._changes and (index < 0 or not self.has(index)):
            return 0.0
        return self._changes.get(index, 0.0)


def _search(
    window: _Window, start: int, ratios: tuple[Fraction, ...], known: Fraction | None, more_repeats: bool
) -> Pattern | None:
    """The pattern that holds longest from `start`, if enough repeats bear it out."""
    patterns, period = _patterns(ratios)
    repeats: list[int] = []
    alive, runs, index = (1 << len(patterns)) - 1, 0, start
    # Each bit of `alive` is a pattern.
    while index < start + window.reach and window.has(index):
        expected = _repeating(ratios, index % period)
        left = alive & (
            expected * window.allows(index, True, more_repeats)
            | ~expected * window.allows(index, False, more_repeats)
        )
        if not left:
            break
        if window.run(index):
            runs += not repeats or repeats[-1] != index - 1
            repeats.append(index)
        alive, index = left, index + 1
        if runs > _LEAST_RUNS and alive.bit_count() == 1 and repeats[-1] - repeats[0] >= _LEAST_SPAN:
            break
    if not runs:
        return None
    survivors = [pattern for bit, pattern in enumerate(patterns) if alive >> bit & 1]
    pattern = min(survivors, key=lambda one: one.ratio != known)
    if pattern.ratio == known:
        return pattern
    expected = sum(map(pattern.repeats_at, range(repeats[0], repeats[-1] + 1)))
    is_proven = runs >= _LEAST_RUNS and repeats[-1] - repeats[0] >= _LEAST_SPAN
    return pattern if is_proven and len(repeats) >= _LEAST_SEEN * expected else None


@cache
def _patterns(ratios: tuple[Fraction, ...]) -> tuple[list[Pattern], int]:
    """The simplest first, and the number of frames after which all of them come round."""
    ordered = sorted(ratios, key=lambda ratio: ratio.denominator)
    patterns = [Pattern(ratio, phase) for ratio in ordered for phase in range(ratio.denominator)]
    return patterns, math.lcm(*(ratio.denominator for ratio in ratios))


@cache
def _repeating(ratios: tuple[Fraction, ...], index: int) -> int:
    return sum(pattern.repeats_at(index) << bit for bit, pattern in enumerate(_patterns(ratios)[0]))
