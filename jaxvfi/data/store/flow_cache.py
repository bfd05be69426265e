"""Sets of short sequences, such as Vimeo90K. Frames are read where they lie; only flow is cached."""

import math
from collections.abc import Sequence
from functools import partial

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.parallel import ordered_map
from jaxvfi.data.records import Record
from jaxvfi.data.sampling.order import shuffled
from jaxvfi.data.sampling.sequences import SequenceSampler
from jaxvfi.data.sampling.tiles import flow_bytes, scaled_size, tile_bytes
from jaxvfi.data.sets.clips import FrameClip
from jaxvfi.data.store.cache import cache_folder, codec_key, numbered_records, reserve
from jaxvfi.data.store.scene_cache import MAX_TEXTURES, SceneCache
from jaxvfi.data.store.source import Source, in_shuffled_order, mix
from jaxvfi.reporting import Reporter

_MOST_DRAWS_PER_SEQUENCE = 8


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

    settings = (config.crop, config.tile_side, config.gaps, config.scales, config.max_pixels)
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
