"""Dropping the frames that only repeat a picture, and giving each picture its own moment."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

import cv2
import numpy as np

from jaxvfi.video.retime.cadence import Step, find_cadence
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.summary import rate_text

_LONGEST_UNSTEADY_RUN = 3
"""More repeats than this are a real pause."""
_PICTURE_RATES = (10, 12, 15, 18, 20, 24, 25, 30, 48, 50, 60)
_SLOWEST = 5.9
"""Fewer pictures a second are slides, and not motion."""
_LONGEST_CYCLE = 25
_PATCH = 3
_RESIDUE, _FADING = 0.2, 0.8


def drop_repeats(
    frames: Iterable[SourceFrame], unsteady_too: bool, note: Callable[[str], None]
) -> Iterator[SourceFrame]:
    """Those in a steady pattern go, and with `unsteady_too` any short run between two steps of motion."""

    def steps() -> Iterator[Step]:
        ratio = None
        for step in find_cadence(frames, _Change(), _ratios):
            if step.pattern and step.is_repeat and step.pattern.ratio != ratio:
                ratio, rate = step.pattern.ratio, 1 / step.frame.duration
                note(
                    f"Frames repeat in a steady pattern, {rate_text(rate * ratio)} pictures a second in "
                    f"{rate_text(rate)} frames; the motion is made even. --keep-repeats turns that off."
                )
            if unsteady_too and 0 < step.run <= _LONGEST_UNSTEADY_RUN:
                step = replace(step, is_repeat=True)
            yield step

    return merge_pictures(steps(), _with_repeat)


def merge_pictures(
    steps: Iterable[Step], merge: Callable[[SourceFrame, SourceFrame], SourceFrame]
) -> Iterator[SourceFrame]:
    """A frame for each picture. The last ends when the source does."""
    picture = None
    for step in steps:
        frame = step.frame
        if picture and step.is_repeat:
            picture = merge(picture, frame)
            if not step.pattern:
                picture = replace(picture, duration=frame.end - picture.time)
            continue
        time = step.time
        if picture:
            yield picture
            time = max(time, picture.time + picture.duration / 4) if time <= picture.time else time
        picture = frame
        if step.pattern or time != frame.time:
            picture = replace(
                frame, time=time, duration=frame.duration / (step.pattern.ratio if step.pattern else 1)
            )
    if picture:
        yield replace(picture, duration=max(frame.end - picture.time, frame.duration / 4))


def _with_repeat(picture: SourceFrame, repeat: SourceFrame) -> SourceFrame:
    return replace(picture, repeats=(*picture.repeats, repeat.time))


@lru_cache(16)
def _ratios(rate: Fraction) -> tuple[Fraction, ...]:
    """Drawing on twos and threes, one repeat in every few frames, and the usual rates padded to this one."""
    simple = {Fraction(1, count) for count in range(2, 7)} | {
        Fraction(count - 1, count) for count in range(3, 7)
    }
    padded = {
        Fraction(pictures, round(rate)) for pictures in _PICTURE_RATES if rate / 6 < pictures < round(rate)
    }
    usable = (
        ratio for ratio in simple | padded if ratio * rate > _SLOWEST and ratio.denominator <= _LONGEST_CYCLE
    )
    return tuple(sorted(usable))


class _Change:
    """The most that any small patch brightens or darkens from one frame to the next, in 8-bit levels.

    Most coding noise averages out in a patch. But an encoder goes on refining what has just moved, so a share
    of the latest motion in each place is discounted. A small thing that moves elsewhere still counts in full.
    """

    def __init__(self) -> None:
        self._motion: np.ndarray | None = None

    def __call__(self, first: SourceFrame, last: SourceFrame) -> float:
        assert first.grey is not None and last.grey is not None
        difference = cv2.subtract(last.grey, first.grey, dtype=cv2.CV_16S)
        patches = cv2.convertScaleAbs(cv2.blur(difference, (_PATCH, _PATCH)))
        motion = np.zeros_like(patches) if self._motion is None else self._motion
        around = cv2.dilate(patches, np.ones((3 * _PATCH, 3 * _PATCH), np.uint8))
        self._motion = cv2.max(around, cv2.convertScaleAbs(motion, alpha=_FADING))
        return float(cv2.addWeighted(patches, 1, motion, -_RESIDUE, 0).max())
