"""From source frames and their times to the moment that each output frame shows."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame, FrameFormat
from jaxvfi.video.retime.changes import pictures
from jaxvfi.video.retime.options import MAX_FRAMES, Timing
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.summary import Summary

# A moment within this share of a step from a source frame shows that frame itself.
_NEAR = Fraction(1, 20)


@dataclass(frozen=True)
class Moment:
    first: Frame
    last: Frame
    t: float
    """From 0, which is `first` untouched, towards 1."""


@dataclass(frozen=True)
class Timeline:
    """Output frame k shows the source at `begin + k * step`, up to `stop` or the source's end."""

    begin: Fraction
    step: Fraction
    stop: Fraction | None
    has_cuts: bool = True
    zero: Fraction = Fraction(0)
    """The start of the video, from which reported times count."""

    def count(self, end: Fraction) -> int:
        """How many frames come nearest to lasting until `end`."""
        end = end if self.stop is None else min(end, self.stop)
        count = max(1, int((end - self.begin) / self.step + Fraction(1, 2)))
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
        for moment in self._sample(iter(frames), summary):
            summary.frames += 1
            summary.new_frames += moment.t > 0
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

    def _sample(self, frames: Iterator[SourceFrame], summary: Summary) -> Iterator[Moment]:
        index, first = 0, next(frames)
        summary.source_frames = 1
        for last in frames:
            self.count(last.time)
            gap = last.time - first.time
            near = _NEAR * min(self.step, gap)
            while (time := self.begin + index * self.step) < last.time - near:
                if index and self._is_past(time + self.step / 2 - near):
                    return
                held = last.follows_cut or time - first.time <= near
                yield Moment(first.frame, last.frame, 0 if held else float((time - first.time) / gap))
                index += 1
            if index and self._is_past(last.time):
                return
            self._record(first, last, summary)
            first = last
        summary.source_frames += len(first.repeats)
        for _ in range(index, self.count(first.end)):
            yield Moment(first.frame, first.frame, 0)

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
