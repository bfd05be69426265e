"""A point in time between two source frames."""

from dataclasses import dataclass

from jaxvfi.inference.formats import Frame


@dataclass(frozen=True)
class Moment:
    first: Frame
    last: Frame
    t: float
    """From 0, which is `first` untouched, towards 1."""
    index: int
    """The output frame that shows it. With motion blur, several moments share one."""
    weight: float = 1.0
    """Zero withdraws a frame that was begun before the source was known to end."""
    restarts: bool = False
    """The frame's earlier moments turned out to lie before a cut."""
