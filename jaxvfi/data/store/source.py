"""Where training examples come from: one interface for caches, sequences and packs."""

import math
from collections.abc import Callable
from dataclasses import dataclass

from jaxvfi.caches import Lease
from jaxvfi.data.records import Record, Records
from jaxvfi.data.sampling.order import shuffled

Draw = Callable[[int], list[Record]]
"""From a number to the tiles of one triplet, as a pure function that any thread may call."""


@dataclass(frozen=True)
class Source:
    draw: Draw
    tiles_per_draw: int = 1
    """They fill one place in the batch for that many steps."""
    lease: Lease | None = None
    """On the caches that `draw` reads."""


def in_shuffled_order(tiles: Records, seed: int) -> Draw:
    return lambda number: [tiles[shuffled(number, len(tiles), seed)]]


def mix(real: Draw, synthetic: Draw, share: float) -> Draw:
    """Evenly interleaved, so that each is read in its own order, with nothing skipped."""

    def draw(number: int) -> list[Record]:
        before, after = math.floor(number * share), math.floor((number + 1) * share)
        return synthetic(before) if after > before else real(number - before)

    return draw
