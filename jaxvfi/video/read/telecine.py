"""Telecined film that was encoded as if it were progressive, so that only its combing gives it away."""

import itertools
from contextlib import closing
from fractions import Fraction

import numpy as np
from av.video.reformatter import VideoReformatter

from jaxvfi.video.read.decoding import decode
from jaxvfi.video.read.recording import Recording
from jaxvfi.video.retime.pulldown import NTSC_RATE, combing, field_rows, has_pulldown
from jaxvfi.video.retime.source_frame import SourceFrame

_GLANCE, _SAMPLE = 6, 20
_VISIBLE_COMBING = 4
_TALLEST = 1088
_LONG_SECONDS = 20


def unflagged_field_order(recording: Recording, begin: Fraction, end: Fraction | None) -> str | None:
    """Which field comes first, if there is 3:2 pulldown at the start, or in the middle of a long video."""
    if abs(recording.rate / NTSC_RATE - 1) > 0.002:
        return None
    is_long = end is not None and end - begin > _LONG_SECONDS and not recording.is_surveyed
    for start in [begin, (begin + end) / 2] if end and is_long else [begin]:
        greys = _combed_sample(recording, start)
        for order, rows in (("tff", (0, 1)), ("bff", (1, 0))):
            half, pairs = 1 / recording.rate / 2, itertools.product(greys, rows)
            fields = (
                SourceFrame(i * half, half, (), row, field_rows(grey, row))
                for i, (grey, row) in enumerate(pairs)
            )
            if has_pulldown(fields):
                return order
    return None


def _combed_sample(recording: Recording, start: Fraction) -> list[np.ndarray]:
    """Empty unless some of the first few frames comb and others do not. That spares most videos."""
    greys: list[np.ndarray] = []
    combs: list[float] = []
    reformatter = VideoReformatter()
    with closing(decode(recording, start, each_field=False)) as frames:
        for decoded in itertools.islice(frames, _SAMPLE):
            if decoded.frame.height > _TALLEST or (
                len(greys) == _GLANCE and max(combs) < max(_VISIBLE_COMBING, 1.5 * min(combs))
            ):
                return []
            greys.append(grey := reformatter.reformat(decoded.frame, format="gray", threads=1).to_ndarray())
            if grey.shape != greys[0].shape:
                return []
            combs.append(combing(field_rows(grey, 0), field_rows(grey, 1)))
    return greys
