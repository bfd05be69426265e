"""Choosing what goes into a pack."""

from itertools import islice
from pathlib import Path

import numpy as np

from jaxvfi.data.config import DataConfig
from jaxvfi.data.parallel import ordered_map
from jaxvfi.data.records import Record, write_shard
from jaxvfi.data.sampling.footage import Stretch, balanced_shares, sound_triplets
from jaxvfi.data.sampling.holdout import split_dataset
from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.screening import Recent
from jaxvfi.data.sampling.tiles import draw_size, place_windows, resize_frames
from jaxvfi.data.sets.clips import DamagedClip
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.omissions import Omissions
from jaxvfi.data.store.pack_format import PACK_SUFFIX, encode_run
from jaxvfi.errors import UserError
from jaxvfi.reporting import SILENT, Reporter

_HELD_OUT_SHARE = 0.05
_RECORD_OVERHEAD = 500
_LEAST_BYTES_PER_CLIP = 400_000
# A run is charged at least this, or a flat clip, which compresses well, would give most of the runs.
_LEAST_BYTES_PER_PIXEL = 0.06


def write_pack(
    dataset: Dataset,
    val: Dataset | None,
    config: DataConfig,
    path: Path,
    *,
    mebibytes: float = 50,
    side: int = 320,
    quality: int = 90,
    reporter: Reporter = SILENT,
) -> None:
    """Pack runs of `max_gap` + 1 frames of `dataset`, shrunk by the config's `scales` and cut to `side`."""
    if path.suffix.lower() != PACK_SUFFIX:
        raise UserError(f"{path}: the name of a pack must end in {PACK_SUFFIX}.")
    if not (0 < mebibytes < 2**20 and side >= config.tile_side and 1 <= quality <= 101):
        raise UserError(
            f"A pack needs a positive size, a side of {config.tile_side} or more, and quality 1-101."
        )
    omissions = Omissions()
    split = split_dataset(dataset, val, config, omissions, SILENT)
    budget = int(mebibytes * 2**20) - _RECORD_OVERHEAD

    def pack(stretches: list[Stretch], budget: int, held_out: bool) -> list[Record]:
        usable = (stretch for stretch in stretches if omissions.usable([stretch.clip]))
        chosen = list(islice(usable, budget // _LEAST_BYTES_PER_CLIP + 1))
        shares = balanced_shares(budget, [len(stretch.span) for stretch in chosen]) if chosen else []

        def runs(number: int) -> list[Record]:
            rng = generator(config.sampling_seed, Stream.PACK, held_out, number)
            try:
                return _runs(rng, chosen[number], shares[number], config, side, quality)
            except DamagedClip as error:
                omissions.clips[chosen[number].clip] = str(error)
                return []

        records = []
        for done, found in enumerate(ordered_map(runs, range(len(chosen))), 1):
            records += [record | {"held_out": np.array(held_out)} for record in found]
            reporter.progress("Packing held-out clips" if held_out else "Packing clips", done, len(chosen))
        return records

    held = pack(
        split.held_out, min(max(int(_HELD_OUT_SHARE * budget), _LEAST_BYTES_PER_CLIP), budget // 4), True
    )
    train = pack(split.train, budget - sum(map(_size, held)), False)
    omissions.report(reporter)
    if not (train and held):
        purpose = "validate on" if train else "train on"
        raise UserError(f"{config.path}: no steady run of frames to {purpose} fits in {mebibytes:g} MiB.")
    write_shard(path, held + train)
    size = path.stat().st_size / 2**20
    reporter.say(
        f"Wrote {path}: {len(train)} runs of frames to train on, {len(held)} held out, {size:.1f} MiB."
    )


def _runs(
    rng: np.random.Generator, stretch: Stretch, budget: int, config: DataConfig, side: int, quality: int
) -> list[Record]:
    """Runs spread over the stretch, each taken when the bytes spent fall behind the frames read."""
    span, length = stretch.span, min(config.max_gap + 1, len(stretch.span))
    recent, records, spent, is_full = Recent(length), [], 0, False
    for index in recent.read(stretch.clip, span):
        if is_full or len(recent.frames) < length or spent > budget * (index - span.start) / len(span):
            continue
        if not (triplets := sound_triplets(recent, config.timing_tolerance)):
            continue
        pictures = [frame.picture for frame in recent.frames]
        frames = resize_frames(pictures, draw_size(rng, pictures[0].shape, config))
        [(top, left)] = place_windows(rng, frames, (side, side), 1, config.motion_bias)
        stamps = [frame.stamp for frame in recent.frames]
        record = encode_run(list(frames[:, top : top + side, left : left + side]), stamps, triplets, quality)
        if not (is_full := spent + _size(record) > budget):
            records.append(record)
            spent += max(_size(record), int(_LEAST_BYTES_PER_PIXEL * length * side**2))
    return records


def _size(record: Record) -> int:
    return sum(array.nbytes for array in record.values()) + _RECORD_OVERHEAD
