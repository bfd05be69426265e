"""Finding cuts, from small grey pictures.

A step between frames is a cut when the detail of one is found nowhere in the other, or when the tones jump
far more than in the steps beside it. A pan keeps its detail, a fade changes its tones steadily, and a flash
jumps twice.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

import cv2
import numpy as np

T = TypeVar("T")

DEFAULT_THRESHOLD = 0.4
THUMBNAIL_SIDE = 96

_BLOCKS = 3
# The rest are in 8-bit levels.
_LEAST_CHANGE = 3.0
_LEAST_DETAIL = 0.5
_TONE_JUMP = 50.0
_LEAST_FLASH = 20.0


def thumbnail(picture: np.ndarray) -> np.ndarray:
    """The small grey picture that cuts are judged on, from 8-bit grey or RGB of any size."""
    height, width = picture.shape[:2]
    scale = THUMBNAIL_SIDE / max(height, width)
    size = (max(24, round(width * scale)), max(24, round(height * scale)))
    # Averaging is fast only by whole factors, so the first step is a plain resampling.
    small = cv2.resize(picture, (4 * size[0], 4 * size[1]), interpolation=cv2.INTER_LINEAR)
    small = cv2.resize(small, size, interpolation=cv2.INTER_AREA)
    return cv2.cvtColor(small, cv2.COLOR_RGB2GRAY) if small.ndim == 3 else small


def mark_cuts(
    items: Iterable[T], thumbnail_of: Callable[[T], np.ndarray], threshold: float = DEFAULT_THRESHOLD
) -> Iterator[tuple[T, bool]]:
    """Each item, and whether a cut comes just before it. A lower threshold finds more; 1 finds none."""
    before = step = _Step()
    waiting: list[T] = []
    last = None
    for item in items:
        small = thumbnail_of(item)
        after = _Step() if last is None else _Step.between(last, small)
        if waiting:
            yield waiting.pop(), _score(before, step, after) > threshold
        before, step, last = step, after, small
        waiting.append(item)
    if waiting:
        yield waiting.pop(), _score(before, step, _Step()) > threshold


@dataclass(frozen=True)
class _Step:
    mismatch: float = 0.0
    """From 0 to 1: how much detail cannot be matched under any shift."""
    tone_change: float = 0.0
    """The mean distance between the two sorted lists of levels."""
    brightening: float = 0.0

    @classmethod
    def between(cls, first: np.ndarray, last: np.ndarray) -> "_Step":
        if cv2.absdiff(first, last).mean() < _LEAST_CHANGE:
            return cls()
        tones = np.sort(last, axis=None, kind="stable") - np.sort(first, axis=None, kind="stable").astype(
            float
        )
        return cls(_mismatch(first, last), float(np.abs(tones).mean()), float(tones.mean()))


def _score(before: _Step, step: _Step, after: _Step) -> float:
    if _is_flash(before, step) or _is_flash(step, after):
        return 0.0
    jump = step.tone_change - 2 * max(before.tone_change, after.tone_change)
    # Spray and whip pans match badly at every step, so there a cut has to match worse still.
    unrest = min(before.mismatch, after.mismatch)
    return min(1.0, max(step.mismatch - unrest / 4, jump / _TONE_JUMP))


def _is_flash(rise: _Step, fall: _Step) -> bool:
    least = min(rise.brightening, -fall.brightening)
    return least > _LEAST_FLASH and abs(rise.brightening + fall.brightening) < least / 4


def _mismatch(first: np.ndarray, last: np.ndarray) -> float:
    first, last = _detail(first), _detail(last)
    if min(first.std(), last.std()) < _LEAST_DETAIL:
        return 0.0
    in_place = float(cv2.matchTemplate(first, last, cv2.TM_CCORR_NORMED)[0, 0])
    return 1 - (in_place if in_place > 0.8 else max(in_place, _best_match(first, last)))


def _detail(small: np.ndarray) -> np.ndarray:
    """The band between noise and shading, with its contrast evened so that no single edge decides."""
    picture = small.astype(np.float32)
    band = cv2.GaussianBlur(picture, (0, 0), 0.7) - cv2.GaussianBlur(picture, (0, 0), 2)
    return band * 8 / np.sqrt(cv2.GaussianBlur(band * band, (0, 0), 2) + 4)


def _best_match(first: np.ndarray, last: np.ndarray) -> float:
    """The correlation of blocks with their best places in `last`, over the half that match best."""
    blocks = [block for row in np.array_split(first, _BLOCKS) for block in np.array_split(row, _BLOCKS, 1)]
    height, width = blocks[0].shape
    field = np.pad(last, [(height // 4, height // 4), (width // 4, width // 4)])
    matches = [
        cv2.matchTemplate(field, block, cv2.TM_CCORR_NORMED).max()
        for block in blocks
        if block.std() >= _LEAST_DETAIL
    ]
    return float(np.mean(sorted(matches)[len(matches) // 2 :])) if matches else 1.0
