"""A data set, whatever its layout."""

from collections.abc import Sequence
from dataclasses import dataclass

from jaxvfi.data.clips import Clip


@dataclass(frozen=True)
class Protocol:
    """Which frames of each clip are scored."""

    gap: int = 2
    """The distance between the two inputs. Every frame between them is a target."""
    every: int = 10
    """The distance from one example's first frame to the next one's."""
    per_clip: int = 7
    """The most examples from one clip; 0 sets no limit."""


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
