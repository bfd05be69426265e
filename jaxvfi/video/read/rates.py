"""The rate at which a video moves, which `--factor` multiplies. The frames' times come from their stamps."""

import itertools
import statistics
from collections.abc import Iterator
from fractions import Fraction

import av

from jaxvfi.video.ratios import fraction
from jaxvfi.video.retime.pulldown import NTSC_RATE

_TOLERANCE = 0.1
_LEAST_SHARE = 0.25
_PROGRESSIVE = 1
# Browsers' recordings and DV state their clock's rate where the frame rate should be.
_HIGHEST_TRUSTED = 240


def usual_rate(stream: av.VideoStream, packets: Iterator[av.Packet], samples: tuple[int, ...]) -> Fraction:
    """A rate that the file states, if many frames keep to it; or else that of its usual step.

    Each of `samples` is a number of packets to look at if the one before settles nothing.
    """
    tick, coded = fraction(stream.time_base), fraction(stream.codec_context.framerate)
    stated = [fraction(stream.guessed_rate), coded, fraction(stream.average_rate).limit_denominator(1001)]
    stated = [rate for rate in stated if rate]
    trusted = [rate for rate in stated if rate <= _HIGHEST_TRUSTED and stream.container.format.name != "gif"]
    stamps: list[tuple[int | None, int | None]] = []

    def is_common(period: Fraction) -> bool:
        hits = sum(abs(float(step * tick / period) - 1) <= _TOLERANCE for step in steps)
        return hits >= _LEAST_SHARE * len(steps)

    for size in samples:
        stamps += [(packet.pts, packet.dts) for packet in itertools.islice(packets, size - len(stamps))]
        column = any(pts is None for pts, _ in stamps)
        times = sorted({time for pair in stamps if (time := pair[column]) is not None})
        steps = [last - first for first, last in itertools.pairwise(times)]
        if not steps:
            return trusted[0] if trusted else Fraction(25)
        if coded == NTSC_RATE and is_common(1 / coded) and is_common(3 / coded / 2):
            return coded
        for rate in trusted:
            # Each field of an interlaced frame can be a packet.
            if is_common(1 / rate) or (
                stream.codec_context.field_order > _PROGRESSIVE and is_common(1 / rate / 2)
            ):
                return rate
    # It may be mostly still, and move at a rate that it states, or at that of its clock.
    for rate in [*trusted, 1 / tick] if max(steps) > 2 * min(steps) else []:
        if rate <= max(coded, Fraction(60)) and 1 - _TOLERANCE < min(steps) * tick * rate < 4:
            return rate
    usual = statistics.median_low(steps)
    alike = [
        step for step in steps if abs(step - usual) <= max(usual / 2, 1 if usual < 4 and tick < 0.01 else 0)
    ]
    measured = (len(alike) / (sum(alike) * tick)).limit_denominator(1001) or 1 / (usual * tick)
    return next(
        (rate for rate in [*stated, Fraction(round(measured))] if abs(rate / measured - 1) < 0.02), measured
    )
