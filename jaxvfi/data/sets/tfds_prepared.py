"""Reading data sets that TensorFlow Datasets has prepared. Nothing is downloaded."""

import os
from collections.abc import Sequence
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from jaxvfi.data.sets.clips import StoredRun
from jaxvfi.data.sets.dataset import Dataset, Protocol
from jaxvfi.data.sets.tfds_shards import open_split
from jaxvfi.data.sets.triplets import Triplet
from jaxvfi.errors import UserError
from jaxvfi.images import natural_order

_INFO = "dataset_info.json"


def import_tfds() -> Any:
    os.environ.setdefault("NO_GCE_CHECK", "true")
    try:
        import tensorflow_datasets as tfds
    except ImportError as error:
        raise UserError(
            "TFDS data sets need the train extra: pip install '.[train]' in a checkout."
        ) from error
    # Either of these would otherwise ask Google Cloud about each data set.
    tfds.core.visibility.set_availables([tfds.core.visibility.DatasetType.TFDS_PUBLIC])
    tfds.core.utils.gcs_utils._is_gcs_disabled = True
    return tfds


def data_directory() -> Path:
    return Path(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets").expanduser()


def newest_prepared(name: str, builder: str, config: str | None, version: str | None) -> Path | None:
    root = data_directory() / builder / (config or "")
    pattern = f"{version or '*.*.*'}/{_INFO}"
    found = [info.parent for info in [*root.glob(pattern)] or root.glob(f"*/{pattern}")]
    if len(configs := sorted({folder.parent.name for folder in found})) > 1:
        raise UserError(f"{name}: add one of its prepared configs: /{', /'.join(configs)}.")
    return max(found, key=natural_order, default=None)


def open_prepared(folder: Path, name: str) -> Dataset | None:
    """The data set in a folder that TFDS wrote, if it is one."""
    if not ((folder / _INFO).is_file() and (folder / "features.json").is_file()):
        return None
    prepared = _Prepared(folder, name)
    train, val, test = (
        [_TfdsRun(prepared, split, index) for index in range(prepared.counts.get(split, 0))]
        for split in ("train", "validation", "test")
    )
    if not (train or val or test):
        raise UserError(f"{name}: it has no train, validation or test examples.")
    gap = prepared.metadata.get("gap", 2)
    return Dataset(name, train, test or val or train, val, Protocol(gap=gap))


class _Prepared:
    def __init__(self, folder: Path, name: str) -> None:
        tfds = import_tfds()
        builder = tfds.builder_from_directory(folder)
        info = builder.info
        self.info_path = folder / _INFO
        self.counts = {split: info.splits[split].num_examples for split in info.splits}
        self.metadata = dict(info.metadata or {})
        self._keys = _find_frames(info.features.get_tensor_info(), name)
        self._readers = {split: open_split(builder, split) for split in info.splits}
        # A data source cannot skip the decoding of a sequence, so the records are parsed here.
        self._parser = tfds.core.example_parser.ExampleParserNp(info.features.get_serialized_info())
        self.example = lru_cache(maxsize=32)(self._read)

    def _read(self, split: str, index: int) -> dict[str, Any]:
        record = self._readers[split](index)
        try:
            example = self._parser.parse_example(record)
        except Exception as error:  # Those of TFDS and of protobuf share no other base.
            raise UserError(f"{self.info_path.parent}: example {index} of {split} is damaged.") from error
        frames = example
        for key in self._keys:
            frames = frames[key]
        return {**example, "frames": frames}


def _find_frames(tensors: dict[str, Any], name: str) -> tuple[str, ...]:
    """The keys that lead to the frames of an example."""
    for keys in (("frames",), ("video",), ("video", "frames")):
        tensor: Any = tensors
        for key in keys:
            tensor = tensor.get(key) if isinstance(tensor, dict) else None
        if len(getattr(tensor, "shape", ())) == 4:
            return keys
    raise UserError(f"{name}: it has no sequence of images called frames, video or video/frames.")


class _TfdsRun(StoredRun):
    def __init__(self, prepared: _Prepared, split: str, index: int) -> None:
        super().__init__(f"{split}/{index}", prepared.info_path)
        self._prepared, self._place = prepared, (split, index)

    @cached_property
    def length(self) -> int:
        return self._prepared.metadata.get("frames_per_example") or len(self._encoded())

    def stamps(self) -> Sequence[float]:
        return list(self._prepared.example(*self._place).get("stamps", range(self.length)))

    def _sound_triplets(self) -> list[Triplet] | None:
        rows = self._prepared.example(*self._place).get("sound_triplets")
        return None if rows is None else [Triplet(*map(int, row)) for row in rows] or None

    def _encoded(self) -> Sequence[bytes]:
        return self._prepared.example(*self._place)["frames"]
