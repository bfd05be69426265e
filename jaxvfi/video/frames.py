"""`jaxvfi.interpolate_frames`: the frames alone, for people with a pipeline of their own."""

import itertools
import math
from collections.abc import Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from os import PathLike
from typing import Any

import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Packed
from jaxvfi.reporting import SILENT
from jaxvfi.video.pixels.conversion import Converter
from jaxvfi.video.pixels.exposure import develop
from jaxvfi.video.pixels.light import ColourSpace
from jaxvfi.video.pixels.rendering import ModelChoice, as_interpolator, render
from jaxvfi.video.read.image_source import IMAGE_RATE
from jaxvfi.video.read.paths import PathName, as_paths, open_source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.speed import Ramp
from jaxvfi.video.retime.summary import Summary
from jaxvfi.video.retime.timeline import Timeline
from jaxvfi.weights.sources import DEFAULT_MODEL


def interpolate_frames(
    source: PathName | Iterable[PathName] | Iterable[np.ndarray],
    *,
    model: ModelChoice = DEFAULT_MODEL,
    strict: bool = False,
    **timing_options: Any,
) -> Iterator[tuple[Fraction, np.ndarray]]:
    """Each output frame's time in seconds, and its upright RGB or RGBA array at the source's depth.

    `source` is what `interpolate_video` takes, or any iterable of RGB arrays, `input_fps` a second. The
    timing options are those of `interpolate_video`.
    """
    timing = Timing.parse(**timing_options)
    items: Iterator[Any] = iter([source] if isinstance(source, str | PathLike) else source)
    first = next(items, None)
    if first is None:
        return
    items = itertools.chain([first], items)
    if isinstance(first, str | PathLike):
        opened = open_source(as_paths(list(items)), timing, SILENT, strict)
        rate, layout = timing.output_rate(opened.rate), opened.picture.layout
        frames, timeline = opened.read(), opened.timeline(timing, rate)
        space = opened.picture.space
        convert: Any = Converter(opened.picture, opened.picture.as_image())
    else:
        source_rate = timing.input_fps or IMAGE_RATE
        rate, layout = timing.output_rate(source_rate), Packed.of(np.asarray(first))
        frames = _timed_arrays(
            itertools.islice(items, -(-timing.start * source_rate // 1), None), source_rate
        )
        zero = -math.ceil(timing.start * source_rate) / source_rate
        step, ramp = 1 / (rate * timing.slowmo), Ramp(timing.speed, zero)
        timeline = Timeline(Fraction(0), step, timing.duration, zero=zero, ramp=ramp)
        convert, space = np.asarray, ColourSpace()
    moments = timeline.moments(frames, layout, timing, Summary())
    with closing(render(moments, as_interpolator(model), layout)) as rendered:
        for index, (_, frame) in enumerate(develop(rendered, layout, space) if timing.shutter else rendered):
            # A copy, so that the caller may draw on it while the source frame is still in use.
            yield index / rate, np.array(convert(frame))


def _timed_arrays(arrays: Iterable[np.ndarray], rate: Fraction) -> Iterator[SourceFrame]:
    first = None
    # Copies, since a camera or a decoder may fill the same buffer again.
    for index, frame in enumerate(map(np.array, arrays)):
        first = frame if first is None else first
        if (frame.shape, frame.dtype) != (first.shape, first.dtype):
            raise UserError(f"Frame {index} is {frame.shape} {frame.dtype}, not {first.shape} {first.dtype}.")
        yield SourceFrame(index / rate, 1 / rate, frame)
    if first is None:
        raise UserError("`start` is past the last frame.")
