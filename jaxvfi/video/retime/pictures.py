"""When the picture really changes: the one place that deals with film in video, repeats, cuts and pauses."""

from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import cv2
import numpy as np

from jaxvfi.inference.formats import FrameFormat
from jaxvfi.video.retime.cuts import mark_cuts, thumbnail
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.pulldown import DEINTERLACED, recover_film
from jaxvfi.video.retime.repeats import drop_repeats
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.summary import Summary, list_times

# A gap is a pause, and not a few dropped frames, if it is longer than both of these.
_PAUSE_SECONDS = Fraction(26, 100)
_PAUSE_FRAMES = Fraction(9, 2)
_GREY_SIDE = 640


def pictures(
    frames: Iterable[SourceFrame], layout: FrameFormat, timing: Timing, summary: Summary, zero: Fraction
) -> Iterator[SourceFrame]:
    """The frames to interpolate between, each at its own moment. `zero` is the start of the video."""
    if timing.keep_repeats:
        frames = _noting_fields(frames, summary)
    else:
        frames = recover_film(frames, layout, summary.note)
    if timing.cut_threshold < 1 or not timing.keep_repeats:
        frames = (replace(frame, grey=_reduced(layout.luma(frame.frame))) for frame in frames)
    if not timing.keep_repeats:
        frames = drop_repeats(frames, timing.dedup, summary.note)
    if timing.cut_threshold < 1:
        marked = mark_cuts(frames, lambda frame: thumbnail(frame.grey), timing.cut_threshold)  # type: ignore[arg-type]
        frames = (replace(frame, follows_cut=True) if cut else frame for frame, cut in marked)
    if timing.cut or timing.no_cut:
        frames = _with_given_cuts(frames, timing, summary, zero)
    return _holding_pauses(frames, summary, zero)


def _with_given_cuts(
    frames: Iterable[SourceFrame], timing: Timing, summary: Summary, zero: Fraction
) -> Iterator[SourceFrame]:
    """A cut is added at the nearest frame, and one within a frame of a veto is taken away."""
    added, vetoes = deque(zero + time for time in timing.cut), {zero + time for time in timing.no_cut}
    for index, frame in enumerate(frames):
        if frame.follows_cut and (
            matched := {time for time in vetoes if abs(time - frame.time) < frame.duration}
        ):
            frame, vetoes = replace(frame, follows_cut=False), vetoes - matched
        while added and added[0] < frame.time + frame.duration / 2:
            added.popleft()
            frame = replace(frame, follows_cut=index > 0)
        yield frame
    for option, times in (("--no-cut has no cut", vetoes), ("--cut has no frame", added)):
        if times:
            summary.note(f"{option} at {list_times(sorted(float(time - zero) for time in times))}.")


def _noting_fields(frames: Iterable[SourceFrame], summary: Summary) -> Iterator[SourceFrame]:
    for frame in frames:
        if frame.field is not None:
            summary.note(DEINTERLACED)
        yield frame


def _reduced(grey: np.ndarray) -> np.ndarray:
    """Halved at least once, which is fast and averages noise away."""
    while min(grey.shape) > 1:
        height, width = grey.shape[0] // 2, grey.shape[1] // 2
        grey = cv2.resize(grey[: 2 * height, : 2 * width], (width, height), interpolation=cv2.INTER_AREA)
        if max(height, width) <= _GREY_SIDE:
            break
    return grey


def _holding_pauses(frames: Iterable[SourceFrame], summary: Summary, zero: Fraction) -> Iterator[SourceFrame]:
    """The picture stays through a pause, and changes in the last usual interval."""
    last = None
    for frame in frames:
        if last and frame.time - last.time > max(_PAUSE_SECONDS, _PAUSE_FRAMES * last.duration):
            summary.pause_times.append(round(float(last.time - zero), 3))
            yield SourceFrame(frame.time - last.duration, last.duration, last.frame, is_copy=True)
        yield (last := frame)
