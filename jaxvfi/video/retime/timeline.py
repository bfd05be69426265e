"""From source frames and their times to the moment that each output frame shows."""

import itertools
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import FrameFormat
from jaxvfi.video.retime.moment import Moment
from jaxvfi.video.retime.options import MAX_FRAMES, Timing
from jaxvfi.video.retime.pictures import pictures
from jaxvfi.video.retime.shutter import expose
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.speed import STEADY, Ramp
from jaxvfi.video.retime.summary import Summary

# A moment within this share of a step from a source frame shows that frame itself.
_NEAR = Fraction(1, 20)


@dataclass(frozen=True)
class Timeline:
    """Output frame k shows the source `k * step` after `begin`, along the ramp, until `stop` or the end."""

    begin: Fraction
    step: Fraction
    stop: Fraction | None
    has_cuts: bool = True
    zero: Fraction = Fraction(0)
    """The start of the video, from which reported times count."""
    ramp: Ramp = STEADY

    def time(self, index: int | Fraction) -> Fraction:
        return self.ramp.reached(self.ramp.elapsed(self.begin) + index * self.step)

    def count(self, end: Fraction) -> int:
        """How many frames come nearest to lasting until `end`."""
        end = end if self.stop is None else min(end, self.stop)
        count = max(
            1, int((self.ramp.elapsed(end) - self.ramp.elapsed(self.begin)) / self.step + Fraction(1, 2))
        )
        if count > MAX_FRAMES:
            raise UserError(f"The result would have {count:,} frames; the limit is {MAX_FRAMES:,}.")
        return count

    def moments(
        self, frames: Iterable[SourceFrame], layout: FrameFormat, timing: Timing, summary: Summary
    ) -> Iterator[Moment]:
        """The counts in `summary` grow as the moments are taken."""
        timing = timing if self.has_cuts else replace(timing, cut_threshold=1)
        frames = pictures(frames, layout, timing, summary, self.zero)
        if timing.loop:
            frames = self._looped(frames)
        intervals = self._intervals(frames, summary)
        if timing.shutter:
            moments = expose(intervals, self.time, self._limit, timing.shutter / 360, layout)
        else:
            moments = self._sample(intervals)
        last_new = -1
        for moment in moments:
            summary.frames = moment.index + bool(moment.weight)
            summary.new_frames -= not moment.weight and moment.index == last_new
            if moment.t and moment.index > last_new:
                summary.new_frames, last_new = summary.new_frames + 1, moment.index
            yield moment

    def _looped(self, frames: Iterable[SourceFrame]) -> Iterator[SourceFrame]:
        """The first frame comes again at the end, for no time, and never as a cut."""
        first = None
        for timed in frames:
            first = first or timed
            end = timed.time if self._is_past(timed.time) else timed.end
            if self._is_past(timed.time):
                break
            yield timed
        if first:
            yield SourceFrame(end, Fraction(0), first.frame, is_copy=True)

    def _intervals(
        self, frames: Iterable[SourceFrame], summary: Summary
    ) -> Iterator[tuple[SourceFrame, SourceFrame | None]]:
        """Each picture and the next. What has been passed is counted."""
        summary.source_frames = 1
        for first, last in itertools.pairwise(itertools.chain(frames, [None])):
            assert first
            if last:
                self.count(last.time)
            else:
                summary.source_frames += len(first.repeats)
            yield first, last
            if last and not self._is_past(last.time):
                self._record(first, last, summary)

    def _sample(self, intervals: Iterator[tuple[SourceFrame, SourceFrame | None]]) -> Iterator[Moment]:
        index = 0
        for first, last in intervals:
            if last is None:
                yield from (
                    Moment(first.frame, first.frame, 0, i) for i in range(index, self.count(first.end))
                )
                return
            gap = last.time - first.time
            while True:
                time = self.time(index)
                step = self.time(index + 1) - time
                near = _NEAR * min(step, gap)
                if time >= last.time - near:
                    break
                if index and self._is_past(time + step / 2 - near):
                    return
                held = last.follows_cut or time - first.time <= near
                yield Moment(first.frame, last.frame, 0 if held else float((time - first.time) / gap), index)
                index += 1
            if index and self._is_past(last.time):
                return

    def _limit(self, end: Fraction | None) -> float:
        """How many frames there are, as far as is known."""
        end = self.stop if end is None else end
        return math.inf if end is None else self.count(end)

    def _record(self, first: SourceFrame, last: SourceFrame, summary: Summary) -> None:
        summary.source_frames += (not last.is_copy) + len(first.repeats)
        if last.follows_cut:
            summary.cuts += 1
            summary.cut_times.append(round(float(last.time - self.zero), 3))
        else:
            summary.duplicates += len(first.repeats)
            summary.repeat_times += [round(float(time - self.zero), 3) for time in first.repeats]

    def _is_past(self, time: Fraction) -> bool:
        return self.stop is not None and time >= self.stop
