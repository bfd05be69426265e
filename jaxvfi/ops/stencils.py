"""Small fixed filters. Beyond the border, the nearest pixel repeats."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.channels import hold

Image = Float[Array, "b h w c"]


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def shift(image: Image, offset: int, axis: int) -> Image:
    """The picture whose pixel i along `axis` is `image` at i + offset.

    It is a gather, which a CPU runs faster than padding and slicing, and which fuses with its users.
    """
    return jnp.take(image, jnp.arange(image.shape[axis]) + offset, axis, mode="clip")


def _shift_backward(offset: int, axis: int, _: None, gradient: Image) -> tuple[Image]:
    # The automatic gradient of a gather is a scatter, which is far slower.
    size, gradient = gradient.shape[axis], hold(gradient)
    index = jnp.arange(size).reshape(-1, *[1] * (gradient.ndim - axis - 1))
    edge, reach = (size - 1 if offset > 0 else 0), min(abs(offset) + 1, size)
    clamped = lax.slice_in_dim(gradient, *((size - reach, size) if offset > 0 else (0, reach)), axis=axis)
    moved = jnp.where((index >= offset) & (index < size + offset), shift(gradient, -offset, axis), 0)
    return (jnp.where(index == edge, clamped.sum(axis, keepdims=True), moved),)


shift.defvjp(lambda image, offset, axis: (shift(image, offset, axis), None), _shift_backward)


def repeat_edges(array: Array, reach: int, axis: int) -> Array:
    """Padded along one axis. The gradient of `jnp.pad` would exchange data across a sharded batch."""
    first, last = (lax.index_in_dim(array, index, axis) for index in (0, array.shape[axis] - 1))
    return jnp.concatenate([*[first] * reach, array, *[last] * reach], axis)


def neighbours(image: Image, axis: int, distance: int = 1) -> tuple[Image, Image]:
    """The pixels before and after, along one axis. It is fastest on an `image` that is held.

    Holding it here would give one buffer two names, and XLA may then overwrite it while it is being read.
    """
    return shift(image, -distance, axis), shift(image, distance, axis)


def cross(image: Image, distance: int = 1) -> tuple[Image, Image, Image, Image]:
    """The neighbours to the left, to the right, above and below."""
    return *neighbours(image, 2, distance), *neighbours(image, 1, distance)


def smooth(image: Image, distance: int = 1) -> Image:
    """The 3x3 binomial filter, its taps `distance` apart."""
    for axis in (2, 1):
        image = hold(image)
        before, after = neighbours(image, axis, distance)
        image = 0.5 * image + 0.25 * (before + after)
    return hold(image)
