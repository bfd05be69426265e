"""Sums over channels."""

import jax.numpy as jnp
from jaxtyping import Array, Float

_FEW = 8


def channel_sum(image: Float[Array, "*shape c"]) -> Float[Array, "*shape 1"]:
    """A few channels are added one by one: on a CPU, reducing a short last axis is several times slower."""
    if image.shape[-1] > _FEW:
        return image.sum(axis=-1, keepdims=True)
    first, *rest = jnp.split(image, image.shape[-1], axis=-1)
    return sum(rest, first)
