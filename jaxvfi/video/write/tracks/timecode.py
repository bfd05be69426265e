"""SMPTE timecodes, moved to another first frame and another rate."""

import re
from fractions import Fraction


def moved_timecode(text: str, rate: Fraction, skipped: Fraction, new_rate: Fraction) -> str:
    """The label of the moment `skipped` seconds later, counted in frames of `new_rate`."""
    match = re.fullmatch(r"(\d+):(\d+):(\d+)([:;.,])(\d+)", text.strip())
    if not match:
        return text
    hours, minutes, seconds, frames = (int(match[group]) for group in (1, 2, 3, 5))
    base, new_base = max(1, round(rate)), max(1, round(new_rate))
    dropped = _dropped_labels(rate) if match[4] != ":" else 0
    minutes += 60 * hours
    count = (
        (60 * minutes + seconds) * base + frames - dropped * (minutes - minutes // 10) + round(skipped * rate)
    )
    if dropped:
        tens, rest = divmod(count, 600 * base - 9 * dropped)
        count += dropped * (9 * tens + max(0, rest - dropped) // (60 * base - dropped))
    seconds, frames = divmod(count, base)
    frames = min(new_base - 1, round(Fraction(frames * new_base, base)))
    separator = ";" if dropped and _dropped_labels(new_rate) else ":"
    return f"{seconds // 3600 % 24:02d}:{seconds // 60 % 60:02d}:{seconds % 60:02d}{separator}{frames:02d}"


def _dropped_labels(rate: Fraction) -> int:
    """How many a drop-frame count skips in nine minutes of ten. Only multiples of 29.97 have one."""
    multiple = rate / Fraction(30000, 1001)
    return 2 * round(multiple) if abs(multiple - round(multiple)) < 0.0005 * multiple else 0
