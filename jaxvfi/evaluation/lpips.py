"""LPIPS (Zhang et al., 2018), version 0.1 on VGG-16: how different two pictures look. Lower is better."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import safetensors.numpy
from jaxtyping import Array, Float

from jaxvfi.compiling import program
from jaxvfi.errors import UserError
from jaxvfi.evaluation.metrics import Picture, check_pictures
from jaxvfi.models import vgg
from jaxvfi.weights.hub import vgg16

_LAYERS = ("relu1_2", "relu2_2", "relu3_3", "relu4_3", "relu5_3")
_COARSEST = 16
_REACH = 96
"""How many rows beyond its own the deepest feature sees, rounded up to `_COARSEST`."""
_BAND_PIXELS = 1_000_000
"""Larger pictures are scored in bands, since each megapixel takes over a gigabyte."""


def lpips(prediction: Picture, truth: Picture) -> float:
    """VGG-16 is downloaded on first use."""
    check_pictures(prediction, truth)
    height, width = truth.shape[:2]
    if min(height, width) < _COARSEST:
        raise UserError(f"LPIPS needs pictures of at least {_COARSEST} pixels a side, not {width}x{height}.")
    band = max(_BAND_PIXELS // width, 2 * _REACH) // _COARSEST * _COARSEST
    total = 0.0
    for top in range(0, height, band):
        start = max(top - _REACH, 0)
        rows = np.s_[start : top + band + _REACH]
        for level, means in enumerate(load()(prediction[rows], truth[rows])):
            total += np.asarray(means)[(top - start) >> level :][: band >> level].sum() / (height >> level)
    return float(total)


@cache
def load() -> Callable[[Picture, Picture], list[Float[Array, " rows"]]]:
    calibration = safetensors.numpy.load_file(Path(__file__).parents[1] / "weights" / "lpips.safetensors")
    return partial(_row_means, *jax.device_put((vgg16(), calibration)))


@program(static=0, inference=True)
def _row_means(weights: vgg.Weights, calibration: dict[str, Array], *pictures: Array) -> list[Array]:
    with jax.default_matmul_precision("highest"):
        ones, others = (vgg.unit_features(weights, picture[None] / 255, _LAYERS) for picture in pictures)
        return [
            (jnp.square(one - other)[0] @ calibration[name]).mean(axis=1)
            for name, one, other in zip(_LAYERS, ones, others, strict=True)
        ]
