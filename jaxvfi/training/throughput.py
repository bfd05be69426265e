"""How fast training runs."""

import time
from collections.abc import Iterator
from typing import Any

from jaxvfi.data.batch import Batch
from jaxvfi.training.placement import Placement


class Meter:
    """Throughput, and the share of time that the devices may have stood idle for want of input."""

    def __init__(self, batch_size: int) -> None:
        self._batch_size = batch_size
        self._steps, self._seconds, self._waiting = 0, 0.0, 0.0

    def fetch(self, batches: Iterator[Batch], placement: Placement, running: Any) -> Batch:
        """The next batch. It was waited for only if the step that gives `running` ended first."""
        started = time.perf_counter()
        batch = placement.put(next(batches))
        if running.is_ready():
            self._waiting += time.perf_counter() - started
        return batch

    def count(self, step_seconds: float) -> float:
        self._steps += 1
        self._seconds += step_seconds
        return step_seconds

    def report(self) -> dict[str, float]:
        """Since the last report."""
        rate, wait = self._steps * self._batch_size / self._seconds, self._waiting / self._seconds
        self._steps, self._seconds, self._waiting = 0, 0.0, 0.0
        return {"examples_per_second": rate, "input_wait": wait}
