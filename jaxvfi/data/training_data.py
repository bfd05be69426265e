"""What the trainer reads: batches and held-out examples, from any layout."""

from dataclasses import dataclass
from typing import cast

from jaxvfi.data.batch import Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.loader import Loader
from jaxvfi.data.opening import open_with_validation
from jaxvfi.data.sampling.holdout import Split, split_dataset
from jaxvfi.data.sampling.teacher import teacher_folder
from jaxvfi.data.sets.clips import FrameClip
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.examples import Example
from jaxvfi.data.sets.fingerprint import fingerprint
from jaxvfi.data.sets.omissions import Omissions
from jaxvfi.data.store.flow_cache import open_sequences
from jaxvfi.data.store.pack_source import open_pack_source
from jaxvfi.data.store.tile_cache import open_tiles
from jaxvfi.reporting import SILENT, Reporter


@dataclass(frozen=True)
class TrainingData:
    validation: list[Example]
    fingerprint: str
    """Changes when the data does, but not when it moves."""
    loader: Loader
    split: Split


def open_training_data(
    config: DataConfig,
    needs: Needs,
    *,
    seed: int,
    steps: int,
    batch_size: int,
    reporter: Reporter = SILENT,
    sets: tuple[Dataset, Dataset | None] | None = None,
) -> TrainingData:
    """Hold some data out, and precompute what a run of this length will read of the rest.

    `sets` stands for the config's two paths.
    """
    (dataset, val), omissions = sets or open_with_validation(config), Omissions()
    split = split_dataset(dataset, val, config, omissions, reporter)
    clips = [stretch.clip for stretch in split.train]
    teacher = teacher_folder(config, needs)
    trained_on = fingerprint(clips, sorted(teacher.rglob("*.flo")) if teacher else ())
    key, wanted = trained_on.strict, steps * batch_size

    if dataset.is_pack:
        reporter.say(f"Training on a pack of {len(clips)} runs of frames, with flow computed on the spot.")
        source = open_pack_source(cast(list[FrameClip], clips), config, needs, seed)
    elif split.is_of_sequences:
        source = open_sequences(cast(list[FrameClip], clips), config, needs, key, wanted, seed, reporter)
    else:
        source = open_tiles(split.train, config, needs, key, wanted, seed, omissions, reporter)
    omissions.report(reporter)

    identity = trained_on.portable + fingerprint(stretch.clip for stretch in split.held_out).portable
    return TrainingData(split.validation, identity, Loader(source, config.crop, seed, batch_size), split)
