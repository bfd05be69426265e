"""The cache for footage: a seeded, capped set of tiles with their flow."""

import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, count, islice
from pathlib import Path
from threading import Event, Lock

import numpy as np

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.parallel import core_count, ordered_map
from jaxvfi.data.records import Record, is_whole, write_shard
from jaxvfi.data.sampling.compression import resized_and_compressed
from jaxvfi.data.sampling.footage import Draw, Stretch, balanced_shares, draw_along
from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.teacher import frames_with_flows, taught, teacher_folder
from jaxvfi.data.sampling.tiles import TEXTURE_SIDE, cut_texture, cut_tiles, tile_bytes
from jaxvfi.data.sets.clips import Clip, DamagedClip
from jaxvfi.data.sets.omissions import Omissions
from jaxvfi.data.store.cache import SHARD_SUFFIX, CachedRecords, building, cache_folder, codec_key, reserve
from jaxvfi.data.store.scene_cache import MAX_TEXTURES, SceneCache
from jaxvfi.data.store.source import Source, in_shuffled_order, mix
from jaxvfi.errors import UserError
from jaxvfi.files import write_json
from jaxvfi.reporting import Reporter

_TRIPLETS_PER_SHARD = 64
_CORES_PER_CLIP = 2
_LEAST_TILES = 24
"""A clip is not opened for fewer."""
_MOST_TRIPLETS_PER_FRAME = 2
# A run too short to fill the cache reads only this far into a clip: so many frames, and more for each tile.
_SHORT_RUN_FRAMES, _SHORT_RUN_FRAMES_PER_TILE = 300, 8
_TEXTURE_BYTES = 3 * TEXTURE_SIDE**2 + 200
_TEXTURE_SHARE = 0.05


@dataclass(frozen=True)
class _Job:
    number: int
    clip: Clip
    span: range
    tiles: int
    textures: int


def open_tiles(
    stretches: Sequence[Stretch],
    config: DataConfig,
    needs: Needs,
    data_key: str,
    wanted: int,
    seed: int,
    omissions: Omissions,
    reporter: Reporter,
) -> Source:
    """The tiles of the footage and of generated scenes, for a run that reads `wanted` examples."""
    jobs, scene_count = _plan(stretches, config, needs, wanted, omissions)
    # Fields that have no bearing on the tiles stay out of the key; the jobs hold the effect of some others.
    settings = replace(
        config, path="", val_path="", val_examples=1, val_crop=0, cache_gigabytes=1, synthetic=0
    )
    plan = [(job.clip.name, job.span, job.tiles, job.textures) for job in jobs]
    folder = cache_folder(
        "tiles", needs, data_key, replace(settings, teacher_path=""), plan, *codec_key(config.compressed)
    )
    scenes = SceneCache(config, needs, scene_count, folder.name)

    tiles, textures = sum(job.tiles for job in jobs), sum(job.textures for job in jobs)
    size = (tiles + scene_count) * tile_bytes(config, needs) + textures * _TEXTURE_BYTES
    content = f"{tiles} tiles of {config.tile_side} pixels from {len(jobs)} of {len(stretches)} clips"
    content += f" and {scene_count} generated" * bool(scene_count)
    lease = reserve([folder] + [scenes.folder] * bool(scene_count), size, content, reporter)

    builder = _Builder(folder, config, needs, omissions)
    with building(folder, reporter):
        builder.add(jobs, lambda done: reporter.progress("Caching tiles", done, tiles))
    real = CachedRecords(builder.shards)
    if not real:
        raise omissions.nothing_left(config.path)
    reporter.say(f"{len(real)} tiles of footage are ready.")
    draw = in_shuffled_order(real, seed)
    if scene_count:
        draw = mix(draw, in_shuffled_order(scenes.open(builder.textures, reporter), seed), config.synthetic)
    return Source(draw, lease=lease)


def _plan(
    stretches: Sequence[Stretch], config: DataConfig, needs: Needs, wanted: int, omissions: Omissions
) -> tuple[list[_Job], int]:
    budget = int(config.cache_gigabytes * 1e9)
    textures = min(MAX_TEXTURES, int(_TEXTURE_SHARE * budget / _TEXTURE_BYTES) + 1) if config.synthetic else 0
    capacity = (budget - textures * _TEXTURE_BYTES) // tile_bytes(config, needs)
    if capacity < 2:
        raise UserError(f"Field 'data.cache_gigabytes' is too small for two tiles: {config.cache_gigabytes}.")
    total = min(capacity, max(wanted, _LEAST_TILES))
    # Some footage is always read, since scenes are painted with it.
    scene_count = min(math.ceil(total * config.synthetic), total - total // 32 - 1)
    tiles = total - scene_count
    textures = min(textures, tiles // config.tiles_per_triplet + 1)

    usable = (stretch for stretch in stretches if omissions.usable([stretch.clip]))
    # A second clip stands by in case the first has nothing to give.
    chosen = list(islice(usable, max(2, tiles // _LEAST_TILES)))
    if not chosen:
        raise omissions.nothing_left(config.path)
    lengths = [len(stretch.span) for stretch in chosen]
    shares = zip(balanced_shares(tiles, lengths), balanced_shares(textures, lengths), strict=True)
    jobs = []
    for number, (stretch, (share, texture_share)) in enumerate(zip(chosen, shares, strict=True)):
        span = stretch.span
        if total < capacity:
            span = span[: _SHORT_RUN_FRAMES + _SHORT_RUN_FRAMES_PER_TILE * share]
        share = min(share, len(span) * _MOST_TRIPLETS_PER_FRAME * config.tiles_per_triplet)
        texture_share = min(texture_share, share)
        jobs.append(_Job(number, stretch.clip, span, share, texture_share))
    return jobs, scene_count


class _Builder:
    """Each clip gives numbered shards, one of textures, and last a summary that marks it as finished."""

    def __init__(self, folder: Path, config: DataConfig, needs: Needs, omissions: Omissions) -> None:
        self._folder, self._config, self._needs, self._omissions = folder, config, needs, omissions
        self._teacher = teacher_folder(config, needs)
        self.shards: list[Path] = []
        self._texture_shards: list[Path] = []

    def add(self, jobs: Sequence[_Job], progress: Callable[[int], None]) -> None:
        """One thread reads and screens a clip, so a machine with many cores works on several at a time."""
        made, lock, abandoned = [0] * len(jobs), Lock(), Event()
        readers = min(len(jobs), max(1, core_count() // _CORES_PER_CLIP))

        def count_tiles(job: _Job, tiles: int) -> None:
            if abandoned.is_set():
                raise CancelledError
            with lock:
                made[job.number] = tiles
                progress(sum(made))

        def summarise(job: _Job) -> dict | DamagedClip:
            path = self._folder / f"{job.number}.json"
            try:
                if (summary := self._finished(job, path)) is None:
                    summary = self._build(job, core_count() // readers, partial(count_tiles, job))
                    write_json(path, summary)
            except DamagedClip as error:
                return error
            return summary

        with closing(ordered_map(summarise, jobs, readers, len(jobs))) as summaries:
            try:
                for job, summary in zip(jobs, summaries, strict=True):
                    self._take(job, summary)
                    count_tiles(job, job.tiles)
            finally:
                abandoned.set()

    def _take(self, job: _Job, summary: dict | DamagedClip) -> None:
        if isinstance(summary, DamagedClip):
            self._omissions.clips[job.clip] = str(summary)
            return
        self._omissions.triplets.update(summary["left_out"])
        self.shards += [self._shard(job, part) for part in range(summary["shards"])]
        self._texture_shards.append(self._shard(job, "textures"))

    def textures(self) -> list[np.ndarray]:
        textures = [record["texture"] for record in CachedRecords(self._texture_shards)]
        # The clips that were to give them may all have been left out.
        return textures or [record["frames"][1] for record in CachedRecords(self.shards)[:MAX_TEXTURES]]

    def _shard(self, job: _Job, part: int | str) -> Path:
        return self._folder / f"{job.number}-{part}{SHARD_SUFFIX}"

    def _finished(self, job: _Job, summary_path: Path) -> dict | None:
        try:
            summary = json.loads(summary_path.read_bytes())
        except (OSError, ValueError):
            return None
        parts = [*range(summary["shards"]), "textures"]
        return summary if all(is_whole(self._shard(job, part)) for part in parts) else None

    def _build(self, job: _Job, threads: int, progress: Callable[[int], None]) -> dict:
        left_out: Counter[str] = Counter()
        textures: list[Record] = []
        draws = enumerate(self._draws(job, left_out, textures, progress))
        for part in count():
            if (head := next(draws, None)) is None:
                break
            group = chain([head], islice(draws, _TRIPLETS_PER_SHARD - 1))
            if is_whole(self._shard(job, part)):  # Left by an interrupted run.
                for _ in group:
                    pass
            else:
                tiles = ordered_map(lambda numbered: self._tiles(job, *numbered), group, threads)
                write_shard(self._shard(job, part), chain.from_iterable(tiles))
        write_shard(self._shard(job, "textures"), textures)
        return {"shards": part, "left_out": left_out}

    def _draws(
        self, job: _Job, left_out: Counter[str], textures: list[Record], progress: Callable[[int], None]
    ) -> Iterator[Draw]:
        config, made = self._config, 0
        rng = generator(config.sampling_seed, Stream.FOOTAGE, job.number)
        allowed = partial(taught, clip=job.clip, folder=self._teacher)
        midpoint_only = self._needs.midpoint_only
        for draw in draw_along(rng, job.clip, job.span, job.tiles, config, midpoint_only, allowed, left_out):
            if len(textures) < job.textures and len(textures) * job.tiles <= made * job.textures:
                textures.append({"texture": cut_texture(rng, draw.frames[1], config.max_pixels)})
            yield draw
            progress(made := made + draw.tiles)

    def _tiles(self, job: _Job, number: int, draw: Draw) -> list[Record]:
        seed, place = self._config.sampling_seed, (job.number, number + 1)
        rng = generator(seed, Stream.FOOTAGE, *place)
        frames = resized_and_compressed(draw.frames, draw.size, self._config.compressed, seed, *place)
        whole = frames_with_flows(frames, draw.size, self._needs, job.clip, draw.triplet, self._teacher)
        return cut_tiles(rng, whole | {"t": np.array(draw.t)}, draw.tiles, self._config)
