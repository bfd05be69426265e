"""The loader: threads that read, crop and batch a source's examples ahead of the trainer.

Reading, checksums, decoding, flow and copying all release the interpreter lock. Each thread writes its crops
straight into their batch, so the trainer's thread copies nothing.
"""

import atexit
from collections.abc import Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from itertools import count

import numpy as np

from jaxvfi.data.batch import Batch
from jaxvfi.data.parallel import core_count, ordered_map
from jaxvfi.data.records import Record
from jaxvfi.data.sampling.order import Stream, generator
from jaxvfi.data.sampling.tiles import random_crop
from jaxvfi.data.store.source import Source
from jaxvfi.errors import UserError

_PLACES_PER_TASK = 4
"""Handing a task to a thread holds the lock, so a task fills several places in a batch."""
_ROUNDS_AHEAD = 4

_Task = tuple[Record, int, range]
"""The arrays of a round, the number of its first draw, and the places to fill."""


@dataclass(frozen=True)
class Loader:
    """A round is one draw for each place in the batch. It gives a batch for each tile of a draw."""

    source: Source
    crop: int
    seed: int
    batch_size: int

    def batches(
        self, start_step: int, host_index: int = 0, host_count: int = 1, threads: int = 0
    ) -> Generator[Batch, None, None]:
        """This host's slice of the batch of each step from `start_step` on, without end.

        By default there is a thread for each core.
        """
        size, remainder = divmod(self.batch_size, host_count)
        if remainder:
            raise UserError(f"A batch of {self.batch_size} cannot be split over {host_count} hosts.")
        first_round, skipped = divmod(start_step, self.source.tiles_per_draw)
        parts = [range(size)[start : start + _PLACES_PER_TASK] for start in range(0, size, _PLACES_PER_TASK)]
        threads = threads or core_count()
        tasks = self._tasks(first_round * self.batch_size + host_index * size, parts)
        done = ordered_map(self._fill, tasks, threads, _ROUNDS_AHEAD * len(parts) + threads)
        atexit.register(done.close)  # The threads must stop before the interpreter does.
        try:
            with closing(done):
                for arrays, _, places in done:
                    if places.stop == size:
                        for tile in range(skipped, self.source.tiles_per_draw):
                            yield Batch(**{field: array[tile] for field, array in arrays.items()})
                        skipped = 0
        finally:
            atexit.unregister(done.close)

    def _tasks(self, first_number: int, parts: list[range]) -> Iterator[_Task]:
        sample, shape = self._crops(first_number)[0], (self.source.tiles_per_draw, parts[-1].stop)
        fields = {field: sample[field] for field in Batch._fields if field in sample}
        for number in count(first_number, self.batch_size):
            arrays = {field: np.empty(shape + array.shape, array.dtype) for field, array in fields.items()}
            yield from ((arrays, number, places) for places in parts)

    def _fill(self, task: _Task) -> _Task:
        arrays, number, places = task
        for place in places:
            for tile, crop in enumerate(self._crops(number + place)):
                for field, array in arrays.items():
                    array[tile, place] = crop[field]
        return task

    def _crops(self, number: int) -> list[Record]:
        rng = generator(self.seed, Stream.CROPS, number)
        return [random_crop(rng, tile, self.crop) for tile in self.source.draw(number)]
