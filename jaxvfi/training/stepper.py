"""Keeping the devices busy with train steps, and measuring how fast they go."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import jax
import numpy as np

from jaxvfi.allocator import reusing_memory
from jaxvfi.data.batch import Batch
from jaxvfi.training.placement import Placement
from jaxvfi.training.state import TrainState

_WAITING_PLATFORMS = ("cpu",)
"""Where the host is the device, a queued step gains nothing and would hold a second set of temporaries."""


class Stepper:
    """Each step is queued while the one before it runs, so an accelerator does not idle between them."""

    def __init__(
        self, placement: Placement, train_step: Any, state: TrainState, batches: Iterator[Batch]
    ) -> None:
        self.state = state
        self.seconds = 0.0
        """Spent on steps, rather than on compiling, validating and saving."""
        self.skipped_in_a_row = int(state.skipped_in_a_row)
        """As of the last step that has been waited for."""
        self._placement, self._train_step, self._batches = placement, train_step, batches
        self._batch = placement.put(next(batches))
        self._metrics: dict[str, Any] = {}
        self._steps, self._reported_at, self._starved = 0, 0.0, 0.0

    def start(self, rate: float, *, is_last: bool = False) -> None:
        """Queue a step and fetch the next batch. It returns once the step before this one has ended."""
        before = self._metrics
        with self._timed(), reusing_memory(self._placement.device):
            self.state, self._metrics = self._train_step(self.state, self._batch, np.float32(rate))
            self._steps += 1
            if not is_last:
                self._fetch()
            if awaited := self._metrics if self._placement.device.platform in _WAITING_PLATFORMS else before:
                self.skipped_in_a_row = int(awaited["skipped_in_a_row"])

    def wait(self) -> dict[str, Any]:
        """The metrics of the last step, once it has ended."""
        with self._timed():
            metrics = {name: value.item() for name, value in jax.device_get(self._metrics).items()}
        self.skipped_in_a_row = metrics.pop("skipped_in_a_row")
        return metrics

    def report(self) -> dict[str, float]:
        """Since the last report: throughput, and the share of time that the devices may have lacked input."""
        seconds = self.seconds - self._reported_at
        rate, wait = self._steps * self._placement.config.batch_size / seconds, self._starved / seconds
        self._steps, self._reported_at, self._starved = 0, self.seconds, 0.0
        return {"examples_per_second": rate, "input_wait": wait}

    def _fetch(self) -> None:
        started = time.perf_counter()
        self._batch = self._placement.put(next(self._batches))
        if self._metrics["loss"].is_ready():
            self._starved += time.perf_counter() - started

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds += time.perf_counter() - started
