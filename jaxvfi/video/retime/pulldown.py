"""Film in video: its frames spread over two or three fields each, or flagged to be shown so.

Two fields of one film frame weave without combing, so they count as a picture and its repeat.
"""

import itertools
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

import cv2
import jax
import numpy as np

from jaxvfi.inference.formats import FrameFormat
from jaxvfi.video.retime.cadence import Step, find_cadence
from jaxvfi.video.retime.repeats import merge_pictures
from jaxvfi.video.retime.source_frame import SourceFrame

NTSC_RATE = Fraction(30000, 1001)
DEINTERLACED = "The video is interlaced, and is deinterlaced to a frame for each field."

_THREE_TWO, _TWO_TWO = Fraction(2, 5), Fraction(1, 2)
_FOUND = {
    _THREE_TWO: "The video is film with 3:2 pulldown (telecine); its frames are recovered and evenly spaced.",
    _TWO_TWO: "The video is flagged as interlaced, but its fields make whole frames, which are recovered.",
}
_CYCLE = 5
_LEAST_FLAGGED = 4
_COMB_WIDTH = 360


def recover_film(
    frames: Iterable[SourceFrame], layout: FrameFormat, note: Callable[[str], None]
) -> Iterator[SourceFrame]:
    """Fields that are not film stay as they are, deinterlaced."""

    def steps(fields: Iterable[SourceFrame]) -> Iterator[Step]:
        loose, last = 0, None
        measured = (replace(one, grey=field_rows(layout.luma(one.frame), one.field or 0)) for one in fields)
        for step in _field_cadence(measured):
            if step.pattern and step.is_repeat:
                note(_FOUND[step.pattern.ratio])
            if last is step.frame.frame:
                step = replace(step, is_repeat=True)
            loose, last = 0 if step.pattern or step.is_repeat else loose + 1, step.frame.frame
            if loose == _LEAST_FLAGGED:
                note(DEINTERLACED)
            yield step

    for are_fields, run in itertools.groupby(_as_fields(frames), lambda frame: frame.field is not None):
        if are_fields:
            yield from merge_pictures(steps(run), _weave)
        else:
            yield from _even_flagged(run, note)


def has_pulldown(fields: Iterable[SourceFrame]) -> bool:
    """Whether frames that were split into fields on trial show 3:2 pulldown."""
    return any(step.pattern and step.pattern.ratio == _THREE_TWO for step in _field_cadence(fields))


def combing(top: np.ndarray, bottom: np.ndarray) -> float:
    """The most, in 8-bit levels, by which five rows zigzag in any small patch when two fields are woven."""
    rows = min(len(top), len(bottom))
    if rows < 4:
        return math.inf
    upper, lower = top[:rows].astype(np.int16), bottom[:rows].astype(np.int16)
    down, up = upper[:-1] - lower[:-1], upper[1:] - lower[:-1]
    least, most = np.minimum(down, up), np.maximum(down, up)
    zigzag = np.maximum(np.minimum(least[:-1], least[1:]), -np.maximum(most[:-1], most[1:]))
    return float(cv2.blur(np.maximum(zigzag, 0), (3, 4)).max())


def field_rows(grey: np.ndarray, first_row: int) -> np.ndarray:
    """One field, narrowed, which averages noise and fine detail away."""
    rows, factor = grey[first_row::2], max(2, grey.shape[1] // _COMB_WIDTH)
    if not len(rows):
        return rows
    return cv2.resize(rows, (max(1, rows.shape[1] // factor), len(rows)), interpolation=cv2.INTER_AREA)


def _field_cadence(fields: Iterable[SourceFrame]) -> Iterator[Step]:
    def change(first: SourceFrame, last: SourceFrame) -> float:
        assert first.grey is not None and last.grey is not None
        if first.field == last.field:
            return math.inf
        return combing(last.grey, first.grey) if first.field else combing(first.grey, last.grey)

    return find_cadence(fields, change, lambda _: (_THREE_TWO, _TWO_TWO), allows_more_repeats=True)


def _as_fields(frames: Iterable[SourceFrame]) -> Iterator[SourceFrame]:
    """Some encoders flag only the frames that comb. The few between those count as two fields each."""
    since, row = _CYCLE, 0
    for frame in frames:
        if frame.field is not None:
            since, row = 0, frame.field
        elif (since := since + 1) < _CYCLE:
            half = frame.duration / 2
            yield replace(frame, duration=half, field=1 - row)
            frame = replace(frame, time=frame.time + half, duration=half, field=row)
        yield frame


def _weave(picture: SourceFrame, other: SourceFrame) -> SourceFrame:
    if picture.field is None or other.field is None:
        return picture

    def woven(plane: np.ndarray, rows: np.ndarray) -> np.ndarray:
        plane = plane.copy()
        plane[other.field :: 2] = rows[other.field :: 2]
        return plane

    return replace(picture, frame=jax.tree.map(woven, picture.frame, other.frame), field=None)


def _even_flagged(frames: Iterator[SourceFrame], note: Callable[[str], None]) -> Iterator[SourceFrame]:
    """Whole frames that last three fields and two by turns, as on most DVDs, last two and a half each."""
    first = next(frames)
    if abs(first.duration * NTSC_RATE - 1) > 0.01:
        yield from itertools.chain([first], frames)
        return
    field, ahead = first.duration / 2, deque([first])
    expected, shifts = 0, {2: Fraction(0), 3: Fraction(0)}
    for count in itertools.count():
        ahead += itertools.islice(frames, _LEAST_FLAGGED + 1 - len(ahead))
        if not ahead:
            return
        spans = [(b.time - a.time) / field for a, b in itertools.pairwise(ahead)]
        lengths = [round(span) if abs(span - round(span)) < 0.2 else 0 for span in spans]
        frame = ahead.popleft()
        if expected and len(lengths) == 1 and lengths[0] in (2, 3):
            # Muxers guess the time of the last frame.
            ahead[0], lengths = replace(ahead[0], time=frame.time + expected * field), [expected]
        if lengths and lengths[0] != expected:
            expected = lengths[0] if lengths in ([2, 3, 2, 3], [3, 2, 3, 2]) else 0
            if expected:
                note(_FOUND[_THREE_TWO])
                # A frame of two fields begins half a field late.
                delay = field / 2 if expected == 2 and not count else Fraction(0)
                shifts = {2: delay - field / 2, 3: delay}
        if expected:
            time, end = frame.time + shifts[expected], frame.time + expected * field
            frame = replace(frame, time=time, duration=field / _THREE_TWO if lengths else end - time)
            expected = 5 - expected
        yield frame
