"""The frame rate of a video, which `--factor` multiplies. The frames' own times come from their stamps."""

import itertools
from fractions import Fraction
from pathlib import Path

import av

from jaxvfi.errors import UserError
from jaxvfi.video.ratios import fraction
from jaxvfi.video.read.opening import main_stream, open_container

_TOLERANCE = 0.1
_SAMPLE = 1000
# Browsers' recordings and DV state their clock's rate where the frame rate should be.
_HIGHEST_TRUSTED = 240


def nominal_rate(path: Path) -> Fraction:
    """The steady rate, where the video nearly keeps to one; or else its average."""
    with open_container(path) as container:
        stream = main_stream(container, path)
        tick = fraction(stream.time_base)
        if container.format.name == "gif" and stream.frames and stream.duration:
            return stream.frames / (stream.duration * tick)
        rate = _unless_far(fraction(stream.guessed_rate), fraction(stream.average_rate))
        if 0 < rate <= _HIGHEST_TRUSTED:
            return rate
        try:
            packets = itertools.islice(container.demux(stream), _SAMPLE)
            stamps = {packet.pts for packet in packets if packet.pts is not None}
        except (av.FFmpegError, OSError) as error:
            raise UserError(f"{path}: the video is damaged or truncated") from error
    if len(stamps) < 2:
        return Fraction(25)
    return _unless_far(rate, (len(stamps) - 1) / ((max(stamps) - min(stamps)) * tick))


def _unless_far(stated: Fraction, average: Fraction) -> Fraction:
    is_far = average and abs(stated / average - 1) > _TOLERANCE
    return average.limit_denominator(1001) if is_far else stated
