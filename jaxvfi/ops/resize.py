"""Resizing by whole factors, from slices. `jax.image.resize` would multiply by large matrices."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.forms import Op
from jaxvfi.ops.stencils import repeat_edges


def enlarge(image: Float[Array, "b h w c"], factor: int) -> Float[Array, "b H W c"]:
    """Bilinear, with half-pixel centres."""
    for axis in (2, 1) if factor > 1 else ():
        image = lax.collapse(between_pixels(image, factor, axis), axis, axis + 2)
    return image


def shrink(image: Float[Array, "b h w c"], factor: int) -> Float[Array, "b H W c"]:
    """Bilinear with no low-pass filter, as PyTorch's: the mean of the central pixels of each cell."""
    return mean_of_phases(image, factor, tuple(sorted({(factor - 1) // 2, factor // 2})))


@Op
def average_pool(image: Float[Array, "b h w c"], factor: int) -> Float[Array, "b H W c"]:
    """The mean of each cell."""
    return _cells(image, factor).mean(axis=(2, 4))


def max_pool(image: Float[Array, "b h w c"], factor: int) -> Float[Array, "b H W c"]:
    """The maximum of each cell."""
    return _cells(image, factor).max(axis=(2, 4))


def _cells(image: Array, factor: int) -> Array:
    batch, height, width, channels = image.shape
    return image.reshape(batch, height // factor, factor, width // factor, factor, channels)


def resize_to(image: Float[Array, "b h w c"], height: int) -> Float[Array, "b H W c"]:
    """Enlarge or average to a height that is a whole multiple or divisor of the present one."""
    present = image.shape[1]
    return enlarge(image, height // present) if height >= present else average_pool(image, present // height)


def pixel_shuffle(image: Float[Array, "b h w c"], factor: int = 2) -> Float[Array, "b H W C"]:
    """Channels to space, in PyTorch's order: the output channel is the slowest index."""
    batch, height, width, _ = image.shape
    cells = image.reshape(batch, height, width, -1, factor, factor)
    return cells.transpose(0, 1, 4, 2, 5, 3).reshape(batch, height * factor, width * factor, -1)


@partial(jax.jit, static_argnums=(1, 2))
def mean_of_phases(image: Array, factor: int, phases: tuple[int, ...]) -> Array:
    if factor == 1:
        return image
    for axis in (1, 2):
        parts = [lax.slice_in_dim(image, phase, None, factor, axis) for phase in phases]
        image = sum(parts[1:], parts[0]) / len(parts)
    return image


@Op
@partial(jax.jit, static_argnums=(1, 2))
def between_pixels(image: Array, factor: int, axis: int) -> Array:
    """Each pixel gets a new axis of `factor` samples, after `axis`."""
    size = image.shape[axis]
    padded = jnp.expand_dims(repeat_edges(image, 1, axis), axis + 1)
    before, centre, after = (lax.slice_in_dim(padded, start, start + size, axis=axis) for start in range(3))
    offsets = ((np.arange(factor) + 0.5) / factor - 0.5).reshape(-1, *[1] * (image.ndim - axis - 1))
    towards_before, towards_after = (np.maximum(sign * offsets, 0).astype(image.dtype) for sign in (-1, 1))
    return centre + towards_before * (before - centre) + towards_after * (after - centre)
