"""Small fixed filters. Beyond the border, the nearest pixel repeats."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Real

from jaxvfi.ops.forms import Op

Image = Real[Array, "b h w c"]


@Op
def shift(image: Image, offset: int, axis: int) -> Image:
    """The picture whose pixel i along `axis` is `image` at i + offset."""
    start = abs(offset) + offset
    return lax.slice_in_dim(
        repeat_edges(image, abs(offset), axis), start, start + image.shape[axis], axis=axis
    )


def repeat_edges(array: Array, reach: int, axis: int) -> Array:
    """Padded along one axis. The gradient of `jnp.pad` would exchange data across a sharded batch."""
    first, last = (lax.index_in_dim(array, index, axis) for index in (0, array.shape[axis] - 1))
    return jnp.concatenate([first.repeat(reach, axis), array, last.repeat(reach, axis)], axis)


def neighbours(image: Image, axis: int, distance: int = 1) -> tuple[Image, Image]:
    """The pixels before and after, along one axis."""
    return shift(image, -distance, axis), shift(image, distance, axis)


def cross(image: Image, distance: int = 1) -> tuple[Image, Image, Image, Image]:
    """The neighbours to the left, to the right, above and below."""
    return *neighbours(image, 2, distance), *neighbours(image, 1, distance)


def smooth(image: Image, distance: int = 1) -> Image:
    """The 3x3 binomial filter, its taps `distance` apart."""
    for axis in (2, 1):
        before, after = neighbours(image, axis, distance)
        image = 0.5 * image + 0.25 * (before + after)
    return image
