"""Scores and pictures on held-out frames, through the path that users' frames take."""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np

from jaxvfi.compiling import program
from jaxvfi.data.sets.examples import Example
from jaxvfi.evaluation.metrics import Picture, psnr
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inspection.pictures import panel_grid, prediction_panels
from jaxvfi.models.contract import Model, Variables
from jaxvfi.training.hosts import from_all_hosts

_PICTURE_SIZE = (288, 512)


def held_out_psnr(interpolate: Callable[..., np.ndarray], examples: Sequence[Example]) -> float:
    return held_out(psnr, interpolate, examples)


def held_out(
    metric: Callable[[Picture, Picture], float],
    interpolate: Callable[..., np.ndarray],
    examples: Sequence[Example],
) -> float:
    return float(held_out_scores(metric, interpolate, examples).mean())


def held_out_scores(
    metric: Callable[[Picture, Picture], float],
    interpolate: Callable[..., np.ndarray],
    examples: Sequence[Example],
) -> np.ndarray:
    """One for each example. The hosts share the examples, so every host must call it."""
    scores = np.zeros(len(examples))
    for index in range(jax.process_index(), len(examples), jax.process_count()):
        example = examples[index]
        frames = interpolate(example.first, example.last, example.times)
        scores[index] = np.mean([metric(*pair) for pair in zip(frames, example.targets, strict=True)])
    return from_all_hosts(scores).sum(axis=0, dtype=np.float64)


def cross_fade(first: np.ndarray, last: np.ndarray, times: Sequence[float]) -> np.ndarray:
    """The `blend` baseline, without a compilation for each size of frame."""
    return np.stack([np.rint((1 - t) * first + t * last).astype(np.uint8) for t in map(np.float32, times)])


def draw(model: Interpolator, examples: Sequence[Example]) -> np.ndarray:
    """Inputs, prediction, truth and the model's maps, for the middle of the example that changes most."""
    example = max(examples, key=lambda e: np.abs(_window(e.first).astype(np.int16) - _window(e.last)).mean())
    middle = len(example.times) // 2
    first, last, truth = map(_window, (example.first, example.last, example.targets[middle]))
    prediction = _predict(model.module, model.variables, *model.inputs(first, last, example.times[middle]))
    return panel_grid(prediction_panels(first, last, prediction, truth))


@program(static=1)
def _predict(model: Model, variables: Variables, *inputs: Any) -> Any:
    return model.apply(variables, *inputs)


def _window(frame: np.ndarray) -> np.ndarray:
    top, left = (max(0, have - want) // 2 for have, want in zip(frame.shape[:2], _PICTURE_SIZE, strict=True))
    return frame[top : top + _PICTURE_SIZE[0], left : left + _PICTURE_SIZE[1]]
