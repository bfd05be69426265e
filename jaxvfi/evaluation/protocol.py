"""The examples that a protocol takes from a data set, as a stream."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import count

import cv2
import numpy as np

from jaxvfi.data.sampling.tiles import resize, scaled_size
from jaxvfi.data.sets.clips import Clip, FrameClip
from jaxvfi.data.sets.dataset import Protocol, View
from jaxvfi.data.sets.examples import Example
from jaxvfi.data.sets.indexable import Item

Loader = Callable[[], Example]
"""Finishes reading an example. Any thread may call it."""


def starts(clip: Clip, protocol: Protocol) -> range:
    """The first frame of each example."""
    return range(0, clip.length - protocol.gap, protocol.every)[: protocol.per_clip or None]


def loaders(clip: Clip, protocol: Protocol) -> Iterator[Loader]:
    if isinstance(clip, FrameClip):
        return (partial(_read, clip, protocol, start) for start in starts(clip, protocol))
    return _decode(clip, protocol)


def _read(clip: FrameClip, protocol: Protocol, start: int) -> Example:
    return _example(clip, protocol, start, clip.read([start + offset for offset in protocol.offsets]))


def _decode(clip: Clip, protocol: Protocol) -> Iterator[Loader]:
    """One pass over a video, which converts only the frames in use and ends with the last of them."""
    firsts, offsets = starts(clip, protocol), protocol.offsets

    def wanted(index: int) -> bool:
        return any(index - offset in firsts for offset in offsets)

    held: dict[int, np.ndarray] = {}
    for (_, frame), index in zip(
        clip.frames(wanted) if firsts else (), filter(wanted, count()), strict=False
    ):
        held[index] = frame
        if (start := index - protocol.gap) in firsts:
            yield partial(_example, clip, protocol, start, [held[start + offset] for offset in offsets])
            if start == firsts[-1]:
                return
            held = {number: picture for number, picture in held.items() if number > start}


def _example(clip: Clip, protocol: Protocol, start: int, frames: Sequence[np.ndarray]) -> Example:
    """As in the published protocols, times go by frame numbers, not timestamps."""
    views = (_viewed(frame, protocol.view) for frame in frames)
    first, *targets, last = (resize(frame, scaled_size(frame.shape, protocol.max_pixels)) for frame in views)
    name = clip.name if clip.length == protocol.gap + 1 else f"{clip.name}@{start}"
    times = tuple(offset / protocol.gap for offset in protocol.offsets[1:-1])
    if isinstance(clip, Item):
        times = (clip.stamps()[1],)
    numbers = tuple(start + offset for offset in protocol.offsets)
    return Example(name, first, last, tuple(targets), times, clip.name, numbers)


def _viewed(frame: np.ndarray, view: View) -> np.ndarray:
    height, width = frame.shape[:2]
    if view == "half":
        return cv2.resize(frame, (-(-width // 2), -(-height // 2)), interpolation=cv2.INTER_AREA)
    top, left = (height // 4, width // 4) if view == "centre" else (0, 0)
    return np.ascontiguousarray(frame[top : height - top, left : width - left])
