"""PyAV's ratios as fractions."""

from fractions import Fraction
from typing import Any


def fraction(ratio: Any) -> Fraction:
    """One of PyAV's ratios, whose type depends on its version. An unset one is zero."""
    return Fraction(ratio.numerator, ratio.denominator) if ratio else Fraction(0)
