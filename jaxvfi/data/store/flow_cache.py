"""Sets of short sequences, such as Vimeo90K. Frames are read where they lie; only flow is cached."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.parallel import ordered_map
from jaxvfi.data.records import Record
from jaxvfi.data.sampling.compression import codec_key, resized_and_compressed
from jaxvfi.data.sampling.order import Stream, generator, shuffled
from jaxvfi.data.sampling.teacher import frames_with_flows, taught, teacher_folder
from jaxvfi.data.sampling.tiles import (
    Frames,
    Size,
    compact,
    cut_texture,
    draw_size,
    flow_bytes,
    scaled_size,
    tile_bytes,
)
from jaxvfi.data.sets.clips import FrameClip
from jaxvfi.data.sets.triplets import Triplet, draw_triplet, time_of
from jaxvfi.data.store.cache import cache_folder, numbered_records, reserve
from jaxvfi.data.store.scene_cache import MAX_TEXTURES, SceneCache
from jaxvfi.data.store.source import Source, in_shuffled_order, mix
from jaxvfi.errors import UserError
from jaxvfi.reporting import Reporter

_MOST_DRAWS_PER_SEQUENCE = 8


class SequenceSampler:
    """Draw n is a pure function of n: passes over all the sequences, with a triplet and a size for each."""

    def __init__(self, clips: Sequence[FrameClip], config: DataConfig, needs: Needs, seed: int) -> None:
        self.clips, self.config, self.needs, self._seed = clips, config, needs, seed
        self._teacher = teacher_folder(config, needs)

    def whole(self, number: int) -> Record:
        """Whole frames with their flow, and the `triplet` and `size` that say how to get the frames again."""
        clip, rng = self._clip(number), generator(self._seed, Stream.SEQUENCES, number)
        choices = taught(clip.triplets(self.config.max_gap, self.needs.midpoint_only), clip, self._teacher)
        if not choices:
            raise UserError(f"{self._teacher}: no flow files for any triplet of {clip.name}.")
        triplet = draw_triplet(rng, choices)
        frames = clip.read(triplet)
        size = draw_size(rng, frames[0].shape, self.config)
        whole = frames_with_flows(
            self._prepared(number, frames, size), size, self.needs, clip, triplet, self._teacher
        )
        t = 0.5 if self.needs.midpoint_only else time_of([clip.stamps()[index] for index in triplet])
        return compact(whole | {"t": np.array(t), "triplet": np.array(triplet), "size": np.array(size)})

    def flows(self, number: int) -> Record:
        return {key: array for key, array in self.whole(number).items() if key != "frames"}

    def with_frames(self, number: int, flows: Record) -> Record:
        size: Size = tuple(flows["size"].tolist())
        frames = self._clip(number).read(Triplet(*flows["triplet"].tolist()))
        return flows | {"frames": self._prepared(number, frames, size)}

    def textures(self, count: int = MAX_TEXTURES) -> list[np.ndarray]:
        def texture(number: int) -> np.ndarray:
            rng = generator(self.config.sampling_seed, Stream.TEXTURES, number)
            return cut_texture(rng, self.clips[number].read([1])[0], self.config.max_pixels)

        return list(ordered_map(texture, range(min(count, len(self.clips)))))

    def _prepared(self, number: int, frames: Sequence[np.ndarray], size: Size) -> Frames:
        return resized_and_compressed(frames, size, self.config.compressed, self._seed, number)

    def _clip(self, number: int) -> FrameClip:
        return self.clips[shuffled(number, len(self.clips), self._seed)]


def open_sequences(
    clips: Sequence[FrameClip],
    config: DataConfig,
    needs: Needs,
    data_key: str,
    wanted: int,
    seed: int,
    reporter: Reporter,
) -> Source:
    """For a run that reads `wanted` examples."""
    is_cached = bool(needs.flow or needs.teacher)
    sampler = SequenceSampler(clips, config, needs, config.sampling_seed if is_cached else seed)
    budget = config.cache_gigabytes * 1e9
    height, width = scaled_size(clips[0].read([0])[0].shape, config.max_pixels)
    record_bytes = flow_bytes(max(height, config.crop) * max(width, config.crop), needs) + 500
    is_varied = len(set(config.scales)) > 1 or any(clip.length > 3 for clip in clips)
    draws = min(budget * (1 - config.synthetic) // (record_bytes * len(clips)), _MOST_DRAWS_PER_SEQUENCE)
    full = len(clips) * (max(1, int(draws)) if is_varied else 1)
    count = min(full, math.ceil(wanted * (1 - config.synthetic)) + 1) if is_cached else 0
    scene_count = math.ceil(min(wanted, budget // tile_bytes(config, needs) + 1) * config.synthetic)

    settings = (config.crop, config.tile_side, config.max_gap, config.scales, config.max_pixels)
    names = [clip.name for clip in clips]
    folder = cache_folder(
        "flow", needs, data_key, settings, config.sampling_seed, names, *codec_key(config.compressed)
    )
    texture_count = min(MAX_TEXTURES, scene_count)
    scenes = SceneCache(config, needs, scene_count, f"{folder.name}-{texture_count}")
    lease = None
    if count or scene_count:
        size = count * record_bytes + scene_count * tile_bytes(config, needs)
        content = f"the flow of {count} triplets" + f" and {scene_count} generated tiles" * bool(scene_count)
        lease = reserve([folder] * bool(count) + [scenes.folder] * bool(scene_count), size, content, reporter)
    reporter.say(f"Training on {len(clips)} sequences.")
    flows = partial(ordered_map, sampler.flows)
    records = numbered_records(folder, count, flows, "Caching flow", reporter) if count else None

    def real(number: int) -> list[Record]:
        if records is None:
            return [sampler.whole(number)]
        number = shuffled(number, len(records), seed)
        return [sampler.with_frames(number, records[number])]

    if not scene_count:
        return Source(real, lease=lease)
    generated = scenes.open(partial(sampler.textures, texture_count), reporter)
    return Source(mix(real, in_shuffled_order(generated, seed), config.synthetic), lease=lease)
