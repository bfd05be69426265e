"""Finding the triplets of real footage that would teach a model something false."""

from collections import deque
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, pairwise
from typing import Literal

import cv2
import numpy as np

from jaxvfi.data.sampling.tiles import scaled_size
from jaxvfi.data.sets.clips import Clip
from jaxvfi.data.sets.triplets import Triplet, time_of
from jaxvfi.flow.estimate import luma, one_way_flow
from jaxvfi.flow.settings import FlowSettings
from jaxvfi.video.retime.cuts import mark_cuts, thumbnail

Flaw = Literal["a cut", "a repeated frame", "uneven timing"]

_SKETCH_PIXELS = 32_000
_SKETCH_FLOW = FlowSettings(dis_patch_stride=6, dis_descent_steps=12, dis_refinement_steps=0)
# Compression noise keeps a repeated frame within this many levels of its original, once both are shrunk.
_REPEAT_LEVELS = 3
# Wide enough for timestamps rounded to the millisecond at 240 frames a second.
_STAMP_TOLERANCE = 0.06
# In pixels of a sketch, and as a share of it: with less motion than this, t can be neither seen nor missed.
_LEAST_MOTION, _LEAST_MOVING = 0.5, 0.01


@dataclass(eq=False)
class Seen:
    """A frame, with what screening needs of it."""

    index: int
    stamp: float
    picture: np.ndarray
    follows_cut: bool

    @cached_property
    def sketch(self) -> np.ndarray:
        height, width = scaled_size(self.picture.shape, _SKETCH_PIXELS)
        return cv2.resize(luma(self.picture), (width, height), interpolation=cv2.INTER_AREA)


class Recent:
    """The last few frames of a clip that is being read."""

    def __init__(self, length: int) -> None:
        self.frames: deque[Seen] = deque(maxlen=length)

    def read(self, clip: Clip, span: range) -> Iterator[int]:
        """Take in each frame of `span` in turn, and yield its number."""
        frames = clip.frames(lambda index: index >= span.start)
        # A clip that is read to its end is drained, since that is where truncation shows.
        frames = islice(frames, len(span) if span.stop < clip.length else None)
        marked = mark_cuts(frames, lambda frame: thumbnail(frame[1]))
        for index, ((stamp, picture), follows_cut) in enumerate(marked, span.start):
            self.frames.append(Seen(index, stamp, picture, follows_cut))
            yield index

    @property
    def earliest(self) -> int:
        return self.frames[0].index

    def pick(self, indices: Sequence[int]) -> list[Seen]:
        return [self.frames[index - self.earliest] for index in indices]

    def flaw(self, triplet: Triplet, tolerance: float) -> Flaw | None:
        between = self.pick(range(triplet.first, triplet.last + 1))
        if any(frame.follows_cut for frame in between[1:]):
            return "a cut"
        if any(cv2.norm(a.sketch, b.sketch, cv2.NORM_INF) <= _REPEAT_LEVELS for a, b in pairwise(between)):
            return "a repeated frame"
        if tolerance >= 1:
            return None
        three = self.pick(triplet)
        t = time_of([frame.stamp for frame in three])
        if not abs(t - triplet.t) <= _STAMP_TOLERANCE:
            return "uneven timing"
        shown = apparent_time(*(frame.sketch for frame in three))
        return "uneven timing" if shown is not None and abs(shown - t) > tolerance else None


def apparent_time(first: np.ndarray, target: np.ndarray, last: np.ndarray) -> float | None:
    """How far along its way the moving part of a grey picture is at the target, if enough of it moves."""
    back, forth = (one_way_flow(target, end, _SKETCH_FLOW) for end in (first, last))
    way = forth - back
    squared_length = np.square(way).sum(axis=-1)
    moving = squared_length > _LEAST_MOTION**2
    if moving.mean() < _LEAST_MOVING:
        return None
    return float(np.median(-(back * way).sum(axis=-1)[moving] / squared_length[moving]))
