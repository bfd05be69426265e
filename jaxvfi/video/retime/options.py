"""The options that decide which frames are made. Rates and times are exact fractions."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from fractions import Fraction

from jaxvfi.errors import UserError
from jaxvfi.video.retime.cuts import DEFAULT_THRESHOLD
from jaxvfi.video.retime.speed import Points

Number = int | float | str | Fraction

MAX_RATE = 10_000
MAX_FRAMES = 100_000_000
_MAX_SECONDS = 10_000_000
_LEAST = Fraction(1, 100)


@dataclass(frozen=True)
class Timing:
    fps: Fraction | None
    factor: Fraction | None
    slowmo: Fraction
    start: Fraction
    duration: Fraction | None
    loop: bool
    dedup: bool
    keep_repeats: bool
    cut_threshold: float
    input_fps: Fraction | None
    speed: Points
    shutter: Fraction
    """In degrees; 0 for no motion blur."""
    cut: tuple[Fraction, ...]
    no_cut: tuple[Fraction, ...]

    @classmethod
    def parse(
        cls,
        *,
        fps: Number | None = None,
        factor: Number | None = None,
        slowmo: Number | None = None,
        start: Number | None = None,
        duration: Number | None = None,
        loop: bool = False,
        dedup: bool = False,
        keep_repeats: bool = False,
        cut_threshold: Number | None = None,
        input_fps: Number | None = None,
        speed: Number | Mapping[Number, Number] | Iterable[tuple[Number, Number]] | None = None,
        shutter: Number | None = None,
        cut: Number | Iterable[Number] = (),
        no_cut: Number | Iterable[Number] = (),
    ) -> "Timing":
        """With none of `fps`, `factor`, `slowmo` and `speed`, the rate is doubled."""
        if fps is not None and factor is not None:
            raise UserError("Give --fps or --factor, not both.")
        if dedup and keep_repeats:
            raise UserError("Give --dedup or --keep-repeats, not both.")
        if fps is None and factor is None:
            factor = 2 if slowmo is None and speed is None else 1
        threshold = DEFAULT_THRESHOLD if cut_threshold is None else cut_threshold
        return cls(
            fps=None if fps is None else _rate("fps", fps),
            factor=None if factor is None else _number("factor", factor, _LEAST, 1000),
            slowmo=_number("slowmo", 1 if slowmo is None else slowmo, _LEAST, 1000),
            start=_seconds("start", start or 0, 0),
            duration=None if duration is None else _seconds("duration", duration, Fraction(1, 1000)),
            loop=loop,
            dedup=dedup,
            keep_repeats=keep_repeats,
            cut_threshold=float(_number("cut-threshold", threshold, 0, 1)),
            input_fps=None if input_fps is None else _rate("input-fps", input_fps),
            speed=() if speed is None else _points(speed),
            shutter=_number("shutter", 0 if shutter is None else shutter, 0, 360),
            cut=_times("cut", cut),
            no_cut=_times("no-cut", no_cut),
        )

    def output_rate(self, source_rate: Fraction) -> Fraction:
        rate = self.fps or source_rate * (self.factor or 1)
        if rate > MAX_RATE:
            raise UserError(f"{float(rate):g} frames a second is over the limit of {MAX_RATE}.")
        # FFmpeg's ratios have 32 bits.
        return rate.limit_denominator(100_000)


def _number(option: str, value: Number, least: Fraction | int, most: int) -> Fraction:
    try:
        text = str(value)
        number = Fraction(text if "/" in text else str(float(text)))
    except (ValueError, ZeroDivisionError):
        number = Fraction(-1)
    if not least <= number <= most:
        raise UserError(f"--{option} must be a number from {float(least):g} to {most}, not '{value}'.")
    return number


def _rate(option: str, value: Number) -> Fraction:
    """A decimal such as 59.94 or 23.98 stands for the NTSC rate."""
    rate = _number(option, value, _LEAST, MAX_RATE)
    ntsc = Fraction(1000 * round(rate * Fraction(1001, 1000)), 1001)
    is_decimal = rate.denominator > 1 and "/" not in str(value)
    return ntsc if is_decimal and rate > 10 and abs(rate - ntsc) < 0.005 else rate


def _seconds(option: str, value: Number, least: Fraction | int) -> Fraction:
    """Seconds, MM:SS or HH:MM:SS."""
    total = Fraction(0)
    for part in str(value).split(":", 2):
        total = 60 * total + _number(option, part, 0, _MAX_SECONDS)
    return _number(option, total, least, _MAX_SECONDS)


def _times(option: str, values: Number | Iterable[Number] | None) -> tuple[Fraction, ...]:
    """Each value may itself be a list with commas."""
    items = [] if values is None else [values] if isinstance(values, Number) else values
    return tuple(sorted(_seconds(option, text, 0) for item in items for text in str(item).split(",")))


def _points(speed: Number | Mapping[Number, Number] | Iterable[tuple[Number, Number]]) -> Points:
    """TIME=SPEED with commas between, or one speed for the whole."""
    pairs: Iterable[tuple[Number, Number]]
    if isinstance(speed, Number):
        pieces = [piece.partition("=") for piece in str(speed).split(",")]
        if len(pieces) > 1 and not all(equals for _, equals, _ in pieces):
            raise UserError(
                f"--speed must be like 0=1,2.5=0.25, with TIME=SPEED for each point, not '{speed}'."
            )
        pairs = [(time, value) if equals else (0, time) for time, equals, value in pieces]
    else:
        pairs = speed.items() if isinstance(speed, Mapping) else speed  # type: ignore[assignment]
    points = sorted(
        (_seconds("speed", time, 0), _number("speed", value, _LEAST, 100)) for time, value in pairs
    )
    if len(dict(points)) < len(points):
        raise UserError("--speed must be given only once for each time.")
    return tuple(points)
