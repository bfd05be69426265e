"""A data set, whatever its layout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, get_args

from jaxvfi.data.config import MAX_GAP
from jaxvfi.data.sets.clips import Clip
from jaxvfi.errors import UserError

View = Literal["whole", "half", "centre"]


@dataclass(frozen=True)
class Protocol:
    """Which frames of each clip are scored."""

    gap: int = 2
    """The distance between the two inputs."""
    positions: tuple[int, ...] = ()
    """The targets, counted from the first input; by default, every frame between the inputs."""
    every: int = 10
    """The distance from one example's first frame to the next one's."""
    per_clip: int = 7
    """The most examples from one clip; 0 sets no limit."""
    max_pixels: int = 0
    """Frames are shrunk to at most this many pixels; 0 sets no limit."""
    view: View = "whole"
    """Before that, `half` halves each side by averaging, and `centre` keeps the middle half of each."""

    def __post_init__(self) -> None:
        if not 2 <= self.gap <= MAX_GAP:
            raise UserError(f"The gap must be from 2 to {MAX_GAP}, not {self.gap}.")
        if not all(0 < position < self.gap for position in self.positions):
            raise UserError(f"With a gap of {self.gap}, positions must be from 1 to {self.gap - 1}.")
        if self.view not in get_args(View):
            raise UserError(f"The view must be one of {', '.join(get_args(View))}, not {self.view!r}.")
        if self.every < 1 or self.per_clip < 0 or self.max_pixels < 0:
            raise UserError("'every' must be positive, and 'per_clip' and 'max_pixels' 0 or more.")

    @property
    def offsets(self) -> list[int]:
        """Of the first input, each target and the last input."""
        return [0, *(sorted(set(self.positions)) or range(1, self.gap)), self.gap]


@dataclass(frozen=True)
class Dataset:
    """A user's own footage has no split: all its clips are in both `train` and `test`."""

    name: str
    train: Sequence[Clip] = ()
    test: Sequence[Clip] = ()
    val: Sequence[Clip] = ()
    protocol: Protocol = Protocol()
    subsets: Sequence["Dataset"] = ()
    """Parts of `test` that are reported apart."""
    is_pack: bool = False
