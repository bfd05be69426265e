"""What the trainer reads: batches and held-out examples, from any layout."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import cast

from jaxvfi.data.batch import Batch, Needs
from jaxvfi.data.cache import SHARD_SUFFIX
from jaxvfi.data.clips import FrameClip
from jaxvfi.data.config import DataConfig
from jaxvfi.data.examples import Example
from jaxvfi.data.fingerprint import fingerprint
from jaxvfi.data.holdout import split_dataset
from jaxvfi.data.layouts import open_dataset
from jaxvfi.data.live import live_source
from jaxvfi.data.omissions import Omissions
from jaxvfi.data.order import Source, Stream, generator, mix, shuffled
from jaxvfi.data.pipeline import stack, stacked
from jaxvfi.data.records import DamagedShard, Record, Records
from jaxvfi.data.sequences import open_sequences
from jaxvfi.data.teacher import teacher_folder
from jaxvfi.data.tile_cache import open_tiles
from jaxvfi.data.tiles import random_crop
from jaxvfi.errors import UserError
from jaxvfi.reporting import SILENT, Reporter


@dataclass(frozen=True)
class TrainingData:
    validation: list[Example]
    fingerprint: str
    """Changes when the data does, but not when it moves."""
    _source: Source
    _steps_per_draw: int
    """How many tiles a call to the source gives. They fill one place in the batch for that many steps."""
    _crop: int
    _seed: int
    _batch_size: int

    def batches(self, start_step: int, host_index: int = 0, host_count: int = 1) -> Iterator[Batch]:
        """This host's slice of the batch of each step from `start_step` on, without end."""
        local, remainder = divmod(self._batch_size, host_count)
        if remainder:
            raise UserError(f"A batch of {self._batch_size} cannot be split over {host_count} hosts.")
        first_round, skipped = divmod(start_step, self._steps_per_draw)

        def read(position: int) -> Record:
            rounds, place = divmod(position, local)
            return self._crops((first_round + rounds) * self._batch_size + host_index * local + place)

        with closing(stacked(read, local)) as stacks:
            for arrays in stacks:
                for step in range(skipped, self._steps_per_draw):
                    yield Batch(**{key: array[:, step] for key, array in arrays.items()})
                skipped = 0

    def _crops(self, number: int) -> Record:
        rng = generator(self._seed, Stream.CROPS, number)
        try:
            tiles = self._source(number)
        except DamagedShard as error:
            if error.path.suffix != SHARD_SUFFIX:
                raise
            error.path.unlink(missing_ok=True)
            raise UserError(f"{error} It has been removed; the same command computes it again.") from error
        crops = stack([random_crop(rng, tile, self._crop) for tile in tiles])
        return {key: crops[key] for key in Batch._fields if key in crops}


def open_training_data(
    config: DataConfig, needs: Needs, *, seed: int, steps: int, batch_size: int, reporter: Reporter = SILENT
) -> TrainingData:
    """Hold some data out, and precompute what a run of this length will read of the rest."""
    dataset, omissions = open_dataset(config.path), Omissions()
    split = split_dataset(dataset, config, omissions, reporter)
    clips = [stretch.clip for stretch in split.train]
    teacher = teacher_folder(config, needs)
    trained_on = fingerprint(clips, sorted(teacher.rglob("*.flo")) if teacher else ())
    key, wanted = trained_on.strict, steps * batch_size

    scenes = None
    if dataset.is_pack:
        reporter.say(f"Training on a pack of {len(clips)} runs of frames, with flow computed on the spot.")
        source = live_source(cast(list[FrameClip], clips), config, needs, seed)
    elif split.is_of_sequences:
        source, scenes = open_sequences(
            cast(list[FrameClip], clips), config, needs, key, wanted, seed, reporter
        )
    else:
        tiles, scenes = open_tiles(split.train, config, needs, key, wanted, omissions, reporter)
        source = _shuffled_source(tiles, seed)
    if scenes:
        source = mix(source, _shuffled_source(scenes, seed), config.synthetic)
    omissions.report(reporter)

    identity = trained_on.portable + fingerprint(stretch.clip for stretch in split.held_out).portable
    steps_per_draw = config.tiles_per_triplet if dataset.is_pack else 1
    return TrainingData(split.validation, identity, source, steps_per_draw, config.crop, seed, batch_size)


def _shuffled_source(tiles: Records, seed: int) -> Source:
    return lambda number: [tiles[shuffled(number, len(tiles), seed)]]
