"""Splitting, joining and summing channels."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.ops.forms import Op


@Op
def join(*parts: Float[Array, "*shape _"]) -> Float[Array, "*shape c"]:
    """Concatenate channels."""
    return jnp.concatenate(parts, axis=-1)


@Op
def planes(image: Float[Array, "*shape c"]) -> list[Float[Array, "*shape 1"]]:
    """Each channel on its own."""
    return jnp.split(image, image.shape[-1], axis=-1)


@Op
def channel_sum(image: Float[Array, "*shape c"]) -> Float[Array, "*shape 1"]:
    return image.sum(axis=-1, keepdims=True)


@Op
def spread(values: Float[Array, " c"], shape: tuple[int, ...]) -> Float[Array, "*shape c"]:
    """One value for each channel, at every pixel."""
    return jnp.broadcast_to(values, shape)
