"""Examples from a pack, with flow and scenes computed on the spot and nothing written to disk."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.records import Record
from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.sequences import SequenceSampler
from jaxvfi.data.sampling.tiles import cut_tiles
from jaxvfi.data.sets.clips import FrameClip
from jaxvfi.data.store.scene_cache import MAX_TEXTURES, scene_tiles
from jaxvfi.data.store.source import Source, mix
from jaxvfi.errors import UserError


def open_pack_source(runs: Sequence[FrameClip], config: DataConfig, needs: Needs, seed: int) -> Source:
    """Each draw computes flow once and gives `tiles_per_triplet` tiles."""
    runs = [run for run in runs if run.triplets(config.gaps, needs.midpoint_only)]
    if not runs:
        raise UserError(
            f"{config.path}: it holds no triplet with a gap of {config.min_gap} to {config.max_gap}."
        )
    # The frames were shrunk when they were packed, and video codecs need PyAV.
    sampler = SequenceSampler(runs, replace(config, scales=(1.0,), max_pixels=0, compressed=0), needs, seed)

    def real(number: int) -> list[Record]:
        rng = generator(seed, Stream.PACK, number)
        return cut_tiles(rng, sampler.whole(number), config.tiles_per_triplet, config)

    textures = sampler.textures(MAX_TEXTURES) if config.synthetic else []
    scenes = partial(scene_tiles, textures, config, needs, seed, config.tiles_per_triplet)
    return Source(mix(real, scenes, config.synthetic), config.tiles_per_triplet)
