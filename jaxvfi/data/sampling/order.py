"""The order of training examples, as a pure function of the seed and an example's number."""

from enum import IntEnum
from functools import lru_cache

import numpy as np


class Stream(IntEnum):
    """Keeps the random numbers of each purpose apart."""

    SPLIT = 0
    FOOTAGE = 1
    SEQUENCES = 2
    SCENES = 3
    TEXTURES = 4
    CROPS = 5
    ORDER = 6
    PACK = 7
    COMPRESSION = 8


def generator(seed: int, stream: Stream, *position: int) -> np.random.Generator:
    return np.random.default_rng([seed % 2**32, stream, *position])


def shuffled(number: int, size: int, seed: int) -> int:
    """Item `number` of endless passes over `range(size)`, each in a new order."""
    epoch, position = divmod(number, size)
    return int(_permutation(size, seed, epoch)[position])


@lru_cache(maxsize=8)
def _permutation(size: int, seed: int, epoch: int) -> np.ndarray:
    return generator(seed, Stream.ORDER, size, epoch).permutation(size)
