"""Two neighbouring frames, and everything about them that the frames between them share."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any

import jax
import numpy as np

from jaxvfi.allocator import reusing_memory
from jaxvfi.errors import UserError
from jaxvfi.flow.estimate import pair_flow
from jaxvfi.inference.formats import Frame, FrameFormat, check_size
from jaxvfi.inference.programs import encode_pair, synthesize_frame
from jaxvfi.models.contract import Model, Variables
from jaxvfi.precision import Precision, products

BISECTION_DEPTH = 5
"""A midpoint-only model reaches the multiple of 1/32 nearest to t."""


class Pair:
    """Making one does the host's work, padding and flow; `at` does the device's. Threads can overlap them."""

    def __init__(
        self,
        model: Model,
        variables: Variables,
        device: Any,
        precision: Precision,
        layout: FrameFormat,
        frame0: Frame,
        frame1: Frame,
    ) -> None:
        self._model, self._variables, self._device, self._layout = model, variables, device, layout
        self._precision, self._frames = precision, (frame0, frame1)
        self.size = layout.size(frame0)
        check_size(*self.size)
        padded_size = model.padded_size(*self.size, layout.size_multiple)
        self.padded = tuple(layout.fit(frame, *padded_size) for frame in self._frames)
        self._still = all(map(_equal, jax.tree.leaves(frame0), jax.tree.leaves(frame1)))
        self.flow = self._host_flow()
        self._halves: dict[bool, Pair] = {}

    def at(self, t: float) -> Frame:
        """The frame at time t in [0, 1]. The ends, and any time between equal frames, are the inputs."""
        t = checked_time(t)
        if self._model.midpoint_only:
            t = round(t * 2**BISECTION_DEPTH) / 2**BISECTION_DEPTH
        if self._still or t in (0, 1):
            return self._frames[int(t == 1)]
        return self._bisect(t) if self._model.midpoint_only else self._synthesize(t)

    def at_each(self, times: Sequence[float]) -> list[Frame]:
        """The frames at several times. Two are made at once, so that cores wait less for each other."""
        if self._model.midpoint_only or self._still or len(times) < 2:
            return [self.at(t) for t in times]
        with reusing_memory(self._device):
            jax.block_until_ready(self._encoded)
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(self.at, times))

    def _host_flow(self) -> np.ndarray | None:
        if not self._model.host_flow:
            return None
        first, last = (self._layout.luma(frame) for frame in self.padded)
        return pair_flow(first, last, self._model.host_flow)[None]

    @cached_property
    def _arguments(self) -> tuple[Any, ...]:
        size = jax.device_put(np.array(self.size, np.int32), self._device)
        return self._model, self._layout, self._variables, size

    @cached_property
    def _encoded(self) -> Any:
        with products(self._precision):
            return encode_pair(*self._arguments, jax.device_put(self.padded, self._device), self.flow)

    def _synthesize(self, t: float) -> Frame:
        with reusing_memory(self._device), products(self._precision):
            frame = jax.device_get(synthesize_frame(*self._arguments, *self._encoded, np.float32(t)))
        return self._layout.fit(frame, *self.size)

    @cached_property
    def _middle(self) -> Frame:
        middle = self._synthesize(0.5)
        del self._encoded  # Nothing else is made from it, and each half keeps its own.
        return middle

    def _bisect(self, t: float) -> Frame:
        if t == 0.5:
            return self._middle
        later = t > 0.5
        if later not in self._halves:
            # Times usually come in order, so one half at each depth is all that is worth its memory.
            frames = (self._middle, self._frames[1]) if later else (self._frames[0], self._middle)
            half = Pair(self._model, self._variables, self._device, self._precision, self._layout, *frames)
            self._halves = {later: half}
        return self._halves[later].at(2 * t - later)


def checked_time(t: Any) -> float:
    try:
        if 0 <= float(t) <= 1:
            return float(t)
    except (OverflowError, TypeError, ValueError):
        pass
    raise UserError(f"t must be from 0 to 1, not {t!r:.80}.")


def _equal(first: np.ndarray, last: np.ndarray) -> bool:
    # A few rows settle it for nearly every pair that differs.
    return np.array_equal(first[::32], last[::32]) and np.array_equal(first, last)
