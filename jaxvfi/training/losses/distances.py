"""Distances between two batches of frames."""

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames
from jaxvfi.training.losses.registry import Scalar

_CENSUS_GREY = np.array([0.2989, 0.5870, 0.1140], np.float32)
_CENSUS_SIDE = 7
_BINOMIAL = np.array([1, 4, 6, 4, 1]) / 16
_PYRAMID_LEVELS = 5


def l1(frame: Frames, target: Frames) -> Scalar:
    """The mean absolute error."""
    return jnp.abs(frame - target).mean()


def charbonnier(frame: Frames, target: Frames) -> Scalar:
    """The mean of sqrt(error^2 + 1e-6)."""
    # Row by row: in one long sum of nearly equal terms, the rounding errors add up.
    return jnp.sqrt((frame - target) ** 2 + 1e-6).mean(axis=2).mean()


def log_error(frame: Frames, target: Frames) -> Scalar:
    """The mean over examples of log(mean squared error + 1e-5), so easy ones count as much as hard ones."""
    return jnp.log(((frame - target) ** 2).mean(axis=(1, 2, 3)) + 1e-5).mean()


def census(frame: Frames, target: Frames) -> Scalar:
    """RIFE's soft census distance over 7x7 windows, which a change of brightness does not affect."""
    error = (_census_signature(frame) - _census_signature(target)) ** 2
    # RIFE masks the outermost pixels, yet counts them in the mean.
    return (error / (0.1 + error)).mean(axis=0).sum() / frame[..., 0].size


def laplacian(frame: Frames, target: Frames) -> Scalar:
    """The mean absolute error in each of the 5 bands of a Laplacian pyramid, summed."""
    # The pyramid is linear, so one of the error serves for both pictures'.
    error = frame - target
    bands: list[Scalar] = []
    while len(bands) < _PYRAMID_LEVELS and min(error.shape[1:3]) > 2:
        coarse = _blur(error, stride=2)
        height, width = error.shape[1:3]
        spread = lax.pad(coarse, 0.0, [(0, 0, 0), (0, 1 - height % 2, 1), (0, 1 - width % 2, 1), (0, 0, 0)])
        bands.append(jnp.abs(error - 4 * _blur(spread)).mean())
        error = coarse
    return jnp.asarray(sum(bands))


def _census_signature(image: Frames) -> Float[Array, "49 b h-2 w-2"]:
    grey = (image * _CENSUS_GREY).sum(axis=-1)
    centre, margin = grey[:, 1:-1, 1:-1], _CENSUS_SIDE // 2 - 1
    padded = jnp.pad(grey, ((0, 0), (margin, margin), (margin, margin)))
    height, width = centre.shape[1:]
    offsets = np.ndindex(_CENSUS_SIDE, _CENSUS_SIDE)
    difference = jnp.stack([padded[:, y : y + height, x : x + width] for y, x in offsets]) - centre
    return difference * lax.rsqrt(0.81 + difference**2)


def _blur(image: Array, stride: int = 1) -> Array:
    """The 5x5 binomial filter, mirrored at the border."""
    for axis in (1, 2):
        size = image.shape[axis]
        before, after = (jnp.flip(lax.slice_in_dim(image, i, i + 2, axis=axis), axis) for i in (1, size - 3))
        padded = jnp.concatenate([before, image, after], axis)
        taps = (lax.slice_in_dim(padded, i, i + size, stride, axis) for i in range(5))
        image = jnp.asarray(sum(float(weight) * tap for weight, tap in zip(_BINOMIAL, taps, strict=True)))
    return image
