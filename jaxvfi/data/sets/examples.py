"""What a model is scored on."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class Example:
    """Two inputs and the true frames between them, all uint8 RGB of one size."""

    name: str
    first: np.ndarray
    last: np.ndarray
    targets: tuple[np.ndarray, ...]
    times: tuple[float, ...]
    """The time of each target, from 0 at `first` to 1 at `last`."""
    clip: str = ""
    numbers: tuple[int, ...] = ()
    """Of `first`, each target and `last` in the clip, counted from 0."""
