"""Tiles of generated scenes."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice
from pathlib import Path

import numpy as np

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.parallel import ordered_map
from jaxvfi.data.records import Record, Records
from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.synthetic import render_scene
from jaxvfi.data.sampling.tiles import cut_tiles, estimate_flows
from jaxvfi.data.store.cache import cache_folder, numbered_records, source_digest
from jaxvfi.reporting import Reporter

MAX_TEXTURES = 256
# A scene is two tiles wide, so that its flow has surroundings to go by, as that of a real frame has.
_SCENE_SIDE = 2
_TILES_PER_SCENE = _SCENE_SIDE**2


def scene_tiles(
    textures: Sequence[np.ndarray], config: DataConfig, needs: Needs, seed: int, count: int, number: int
) -> list[Record]:
    rng = generator(seed, Stream.SCENES, number)
    t = 0.5 if needs.midpoint_only or rng.random() < 0.25 else rng.uniform(0.05, 0.95)
    frames = render_scene(rng, textures, _SCENE_SIDE * config.tile_side, t)
    return cut_tiles(
        rng, {"frames": frames, "t": np.array(t), **estimate_flows(frames, needs)}, count, config
    )


@dataclass(frozen=True)
class SceneCache:
    config: DataConfig
    needs: Needs
    count: int
    textures_key: str
    """Changes whenever the textures do."""

    @property
    def folder(self) -> Path:
        config = self.config
        settings = (config.tile_side, config.motion_bias, config.sampling_seed)
        return cache_folder(
            "scenes",
            self.needs,
            source_digest(["data/sampling/synthetic.py", "data/sampling/sprites.py"]),
            settings,
            self.textures_key,
        )

    def open(self, load_textures: Callable[[], Sequence[np.ndarray]], reporter: Reporter) -> Records:
        """Render whatever is missing. The textures are loaded only then."""
        textures = cache(load_textures)

        def render(span: range) -> Iterator[Record]:
            settings = (self.config, self.needs, self.config.sampling_seed, _TILES_PER_SCENE)
            numbers = range(span.start // _TILES_PER_SCENE, math.ceil(span.stop / _TILES_PER_SCENE))
            scenes = ordered_map(partial(scene_tiles, textures(), *settings), numbers)
            return islice(chain.from_iterable(scenes), len(span))

        return numbered_records(self.folder, self.count, render, "Rendering scenes", reporter)
