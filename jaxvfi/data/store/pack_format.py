"""A pack: one shard of short runs of WebP frames, which can be read without PyAV."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from jaxvfi.data.records import Record, Records
from jaxvfi.data.sets.clips import StoredRun
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.triplets import Triplet
from jaxvfi.errors import UserError

PACK_SUFFIX = ".pack"


def encode_run(
    frames: Sequence[np.ndarray], stamps: Sequence[float], triplets: Sequence[Triplet], quality: int
) -> Record:
    """The record of a run of RGB frames, of which `triplets` are fit to train on."""
    options = [cv2.IMWRITE_WEBP_QUALITY, quality]
    pictures = [cv2.imencode(".webp", cv2.cvtColor(frame, cv2.COLOR_RGB2BGR), options)[1] for frame in frames]
    return {
        "webp": np.concatenate(pictures),
        "starts": np.cumsum([0, *map(len, pictures[:-1])]),
        "stamps": np.array(stamps, np.float64),
        "triplets": np.array(triplets, np.uint8),
    }


def open_pack(path: Path, name: str) -> Dataset:
    records = Records([path])
    splits: dict[bool, list[PackedRun]] = {False: [], True: []}
    for number, record in enumerate(records):
        if "webp" not in record:
            raise UserError(f"{name}: not a file that `jaxvfi pack` wrote.")
        splits[bool(record["held_out"])].append(PackedRun(path, records, number, record))
    return Dataset(name, splits[False], splits[True], splits[True], is_pack=True)


class PackedRun(StoredRun):
    def __init__(self, path: Path, records: Records, number: int, record: Record) -> None:
        super().__init__(f"run {number}", path)
        self._records, self._number = records, number
        self._stamps = record["stamps"].tolist()
        self._triplets = [Triplet(*row) for row in record["triplets"].tolist()]

    @property
    def length(self) -> int:
        return len(self._stamps)

    def stamps(self) -> Sequence[float]:
        return self._stamps

    def _sound_triplets(self) -> list[Triplet]:
        return self._triplets

    def _encoded(self) -> list[np.ndarray]:
        record = self._records[self._number]
        return np.split(record["webp"], record["starts"][1:])
