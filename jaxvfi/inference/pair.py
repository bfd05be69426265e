"""Two neighbouring frames, and everything about them that the frames between them share."""

import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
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
    """Making one does the host's work, padding and flow; `at` does the device's, from any threads."""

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
        self._flow = None if self._still else self._host_flow()
        self._lock = threading.RLock()
        self._encoded: tuple[Any, ...] = ()
        self._middle: Frame | None = None
        self._halves: dict[bool, Pair] = {}

    @property
    def flow(self) -> np.ndarray | None:
        """The model's host flow, if it has one. Equal frames get theirs only when it is asked for."""
        return self._host_flow() if self._still else self._flow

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
        with ThreadPoolExecutor(2) as pool:
            return list(pool.map(self.at, times))

    def _host_flow(self) -> np.ndarray | None:
        if not self._model.host_flow:
            return None
        first, last = (self._layout.luma(frame) for frame in self.padded)
        return pair_flow(first, last, self._model.host_flow)[None]

    def _shared_arguments(self) -> tuple[Any, ...]:
        with self._lock:
            if not self._encoded:
                size, frames = jax.device_put((np.array(self.size, np.int32), self.padded), self._device)
                arguments = self._model, self._layout, self._variables, size
                self._encoded = *arguments, *encode_pair(*arguments, frames, self._flow)
            return self._encoded

    def _synthesize(self, t: float) -> Frame:
        with reusing_memory(self._device), products(self._precision):
            frame = jax.device_get(synthesize_frame(*self._shared_arguments(), np.float32(t)))
        return self._layout.fit(frame, *self.size)

    def _bisect(self, t: float) -> Frame:
        later = t > 0.5
        with self._lock:
            if self._middle is None:
                # Nothing else is made from the encoding, and each half keeps its own.
                self._middle, self._encoded = self._synthesize(0.5), ()
            if t == 0.5:
                return self._middle
            if later not in self._halves:
                # Times usually come in order, so one half at each depth is all that is worth its memory.
                frames = (self._middle, self._frames[1]) if later else (self._frames[0], self._middle)
                shared = self._model, self._variables, self._device, self._precision, self._layout
                self._halves = {later: Pair(*shared, *frames)}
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
