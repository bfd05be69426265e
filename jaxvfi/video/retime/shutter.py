"""Motion blur: the moments that an open shutter would gather into each output frame."""

import math
from collections.abc import Callable, Iterator
from fractions import Fraction

import cv2
import numpy as np

from jaxvfi.inference.formats import FrameFormat
from jaxvfi.video.retime.moment import Moment
from jaxvfi.video.retime.source_frame import SourceFrame

_SPACING = 1.5
"""Pixels that the fastest thing moves between samples."""
_SAMPLES_PER_INTERVAL = (8, 128)
"""The least is for small things that the flow misses."""
_FLOW_SIDE, _LEAST_SIDE = 480, 32


def expose(
    intervals: Iterator[tuple[SourceFrame, SourceFrame | None]],
    time_of: Callable[[Fraction], Fraction],
    count: Callable[[Fraction | None], float],
    share: Fraction,
    layout: FrameFormat,
) -> Iterator[Moment]:
    """The shutter is open for `share` of a frame, centred on its time, and sees only the shot of that time.

    `time_of` gives the source time of an output frame's number, and `count` the frames until an end.
    """

    def exists(index: int, final: SourceFrame | None) -> bool:
        if final is None:
            return index < count(None)
        return index < count(final.end) or (index < count(None) and time_of(Fraction(index)) < final.time)

    index, begun, restarts = 0, -1, False
    for first, last in intervals:
        is_held = last is None or last.follows_cut or last.frame is first.frame
        density = None
        while exists(index, None if last else first):
            opens, centre, closes = (time_of(index + side * share / 2) for side in (-1, 0, 1))
            if last and opens >= last.time:
                break
            start, end = max(opens, first.time), min(closes, last.time) if last else closes
            if last is None or is_held:
                yield Moment(first.frame, first.frame, 0, index, max(float(end - start), 1e-9), restarts)
            else:
                gap, density = last.time - first.time, density or _samples_between(first, last, layout)
                samples = max(1, math.ceil(density * (end - start) / gap))
                length = max(end - start, Fraction(1, 10**9)) / samples
                for sample in range(samples):
                    t = float((start + length * (sample + Fraction(1, 2)) - first.time) / gap)
                    yield Moment(
                        first.frame, last.frame, min(t, 1), index, float(length), restarts and not sample
                    )
            begun, restarts = index, False
            if last and closes > last.time and not (last.follows_cut and centre < last.time):
                restarts = last.follows_cut
                break
            index += 1
        else:
            if not exists(begun, None if last else first):
                yield Moment(first.frame, first.frame, 0, begun, weight=0, restarts=True)
            return


def _samples_between(first: SourceFrame, last: SourceFrame, layout: FrameFormat) -> float:
    height, width = layout.size(first.frame)
    scale = min(1, _FLOW_SIDE / max(height, width))
    size = [max(_LEAST_SIDE, round(side * scale)) for side in (width, height)]
    greys = [cv2.resize(layout.luma(one.frame), size, interpolation=cv2.INTER_AREA) for one in (first, last)]
    estimator = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    estimator.setFinestScale(1)
    flow = estimator.calc(greys[0], greys[1], np.zeros((size[1], size[0], 2), np.float32)) * (
        width / size[0],
        height / size[1],
    )
    fastest = np.quantile(np.hypot(flow[..., 0], flow[..., 1]), 0.999)
    return float(np.clip(fastest / _SPACING, *_SAMPLES_PER_INTERVAL))
