"""Dropping the repeats in motion that was drawn or captured on every second, third or fourth frame.

Compression makes repeats differ a little, and real motion can be as small as that. So a repeat is a frame
that changes far less than the steps on both sides of it.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import cv2
import numpy as np

from jaxvfi.inference.formats import FrameFormat
from jaxvfi.video.retime.source_frame import SourceFrame

_LONGEST_RUN = 3
"""More repeats than this are a real pause."""
_MOST_CHANGE = 10.0
_MOST_SHARE = 0.4
_PATCH = 6


def drop_repeats(frames: Iterable[SourceFrame], layout: FrameFormat) -> Iterator[SourceFrame]:
    """Repeats before a cut or the end stay, since there is nothing for them to move towards."""
    suspects: deque[tuple[SourceFrame, float]] = deque()
    kept_change, previous = 0.0, None
    for timed in frames:
        grey = layout.luma(timed.frame)
        change = math.inf if previous is None or timed.follows_cut else _change(previous, grey)
        previous = grey
        ceiling = 0 if timed.follows_cut else _ceiling(change)
        if suspects and all(suspect_change < ceiling for _, suspect_change in suspects):
            timed = replace(timed, repeats_before=len(suspects))
            suspects.clear()
            kept_change = 0
        suspects.append((timed, change))
        while suspects and (
            len(suspects) > _LONGEST_RUN or max(value for _, value in suspects) >= _ceiling(kept_change)
        ):
            kept, kept_change = suspects.popleft()
            yield kept
    yield from (timed for timed, _ in suspects)


def _ceiling(neighbouring_change: float) -> float:
    return min(_MOST_CHANGE, _MOST_SHARE * neighbouring_change)


def _change(first: np.ndarray, last: np.ndarray) -> float:
    """The most that any small patch brightens or darkens, in 8-bit levels. Coding noise averages out."""
    patches = cv2.blur(cv2.subtract(last, first, dtype=cv2.CV_32F), (_PATCH, _PATCH))
    return cv2.norm(patches, cv2.NORM_INF)
