"""What can be scored: a model, a folder of frames that another program made, or a Python function."""

import os
import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from jaxvfi.data.sets.examples import Example
from jaxvfi.errors import UserError
from jaxvfi.evaluation.frame_folders import read_frames
from jaxvfi.evaluation.trained_on import TrainedOn, read_trained_on
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inference.loading import load
from jaxvfi.precision import Precision, real_precision

FRAMES = "frames:"


class Method(ABC):
    name: str
    precision = ""
    """Empty unless jaxvfi does the computing."""
    is_timed = True

    @abstractmethod
    def prepare(self, example: Example, data: str, device: int) -> Callable[[], list[np.ndarray]]:
        """Do the host's work, which threads overlap. What it returns then gives a frame for each time."""

    def run(self, example: Example, data: str, device: int) -> object:
        """As a user would call it, for timing."""
        return self.prepare(example, data, device)()

    def trained_on(self) -> TrainedOn:
        return {}


class _Model(Method):
    def __init__(self, model: Interpolator) -> None:
        self.name, self._copies, self._run = model.name, model.on_each_device(), model.run_directory
        self.precision = real_precision(model.precision, model.device)

    def prepare(self, example: Example, data: str, device: int) -> Callable[[], list[np.ndarray]]:
        try:
            pair = self._copies[device].pair(example.first, example.last)
        except UserError as error:
            raise UserError(f"{example.name}: {error}") from error
        return lambda: [pair.at(t) for t in example.times]

    def run(self, example: Example, data: str, device: int) -> object:
        return self._copies[device](example.first, example.last, np.array(example.times))

    def trained_on(self) -> TrainedOn:
        return read_trained_on(self._run) if self._run else {}


class _Folder(Method):
    is_timed = False

    def __init__(self, name: str) -> None:
        self.name, self._folder = name, Path(name.removeprefix(FRAMES)).expanduser()
        if name == FRAMES or not self._folder.is_dir():
            raise UserError(f"{name}: no such folder.")

    def prepare(self, example: Example, data: str, device: int) -> Callable[[], list[np.ndarray]]:
        frames = read_frames(self._folder, data, example)
        return lambda: frames


class _Function(Method):
    def __init__(self, function: Callable[..., Any]) -> None:
        self.name, self._function = getattr(function, "__name__", type(function).__name__), function
        self._lock = threading.Lock()

    def prepare(self, example: Example, data: str, device: int) -> Callable[[], list[np.ndarray]]:
        return lambda: [self._frame(example, t) for t in example.times]

    def _frame(self, example: Example, t: float) -> np.ndarray:
        with self._lock:  # It need not be safe for threads, nor leave its arguments or its last result alone.
            frame = np.array(self._function(example.first.copy(), example.last.copy(), t), order="C")
        if frame.shape != example.first.shape:
            raise UserError(f"{self.name} gave the shape {frame.shape} for frames of {example.first.shape}.")
        if frame.dtype == np.uint8:
            return frame
        # Floats from 0 to 1 would otherwise be scored as a black frame.
        is_level = frame.dtype.kind in "fiu" and np.isfinite(frame).all()
        if not is_level or frame.max() < 2 < min(example.first.mean(), example.last.mean()) / 4:
            raise UserError(f"{self.name} must give finite levels from 0 to 255, like those of its inputs.")
        return np.rint(frame.clip(0, 255)).astype(np.uint8)


def as_method(source: Any, precision: Precision = "float32") -> Method:
    """From a MODEL, `frames:DIR`, a loaded model, or `function(frame0, frame1, t)`."""
    if isinstance(source, Method):
        return source
    if isinstance(source, str) and source.startswith(FRAMES):
        return _Folder(source)
    if isinstance(source, str | os.PathLike) or not callable(source):
        source = load(source, precision=precision)
    return _Model(source) if isinstance(source, Interpolator) else _Function(source)
