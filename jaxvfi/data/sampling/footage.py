"""Drawing triplets from clips that are read from start to end, once."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from jaxvfi.data.config import DataConfig
from jaxvfi.data.sampling.screening import Recent
from jaxvfi.data.sampling.tiles import Size, draw_size, tile_count
from jaxvfi.data.sets.clips import Clip
from jaxvfi.data.sets.triplets import Triplet, draw_triplet, time_of, triplets_ending_at

# The quota falls due over this share of a clip, which leaves the rest to make up for flawed triplets.
_PACE = 0.9
_SPARE_TRIES = 2


@dataclass(frozen=True)
class Stretch:
    """The frames of a clip that may be used."""

    clip: Clip
    start: int = 0
    stop: int | None = None

    @property
    def span(self) -> range:
        return range(self.clip.length)[self.start : self.stop]


class Draw(NamedTuple):
    triplet: Triplet
    frames: list[np.ndarray]
    t: float
    size: Size
    tiles: int


def draw_along(
    rng: np.random.Generator,
    clip: Clip,
    span: range,
    quota: int,
    config: DataConfig,
    midpoint_only: bool,
    allowed: Callable[[list[Triplet]], list[Triplet]],
    left_out: Counter[str],
) -> Iterator[Draw]:
    """Triplets spread evenly over `span`, for at most `quota` tiles in all. Flawed ones are counted."""
    recent = Recent(config.max_gap + 1)
    # Waiting for a few frames gives wide gaps their chance at the start.
    opening = span.start + min(config.max_gap, len(span) // 2)
    rate = quota / max(1, _PACE * (span.stop - opening))
    made = 0
    for index in recent.read(clip, span):
        # After a still or flawed stretch the arrears are spread out, not heaped on one frame.
        due = min(quota, rate * (index + 1 - opening), made + 2 * rate)
        if made >= due:
            continue
        choices = allowed(triplets_ending_at(index, recent.earliest, config.gaps, midpoint_only))
        tries, sound = _SPARE_TRIES + rate / config.tiles_per_triplet, set()
        while choices and made < due and tries > 0:
            triplet = draw_triplet(rng, choices)
            if triplet not in sound and (flaw := recent.flaw(triplet, config.timing_tolerance)):
                left_out[flaw] += 1
                choices.remove(triplet)
                tries -= 1
                continue
            sound.add(triplet)
            three = recent.pick(triplet)
            size = draw_size(rng, three[0].picture.shape, config)
            tiles = min(tile_count(size, config), quota - made)
            t = 0.5 if midpoint_only else time_of([frame.stamp for frame in three])
            made += tiles
            yield Draw(triplet, [frame.picture for frame in three], t, size, tiles)


def sound_triplets(recent: Recent, tolerance: float) -> list[Triplet]:
    """Every flawless triplet of the recent frames, counted from the earliest. None without one of gap 2."""
    length, start = len(recent.frames), recent.earliest

    def sound(triplet: Triplet) -> bool:
        return not recent.flaw(Triplet(*(start + index for index in triplet)), tolerance)

    gaps = range(2, length)
    triplets = [triplet for last in range(length) for triplet in triplets_ending_at(last, 0, gaps, False)]
    narrow = [triplet for triplet in triplets if triplet.gap == 2 and sound(triplet)]
    return narrow and narrow + [triplet for triplet in triplets if triplet.gap > 2 and sound(triplet)]


def balanced_shares(total: int, lengths: Sequence[int]) -> list[int]:
    """Split `total` by the square roots of the clips' lengths, so that no long clip drowns the rest."""
    bounds = np.cumsum([0, *map(math.sqrt, lengths)])
    return np.diff(np.round(total * bounds / bounds[-1])).astype(int).tolist()
