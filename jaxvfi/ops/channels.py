"""Splitting, joining and summing a few channels, in forms that XLA compiles well for a CPU."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

_FEW = 8


def hold(array: Array) -> Array:
    """The same array, computed once and stored; its gradient likewise.

    Otherwise XLA may copy the arithmetic behind it into each user, and stop vectorising it there.
    """
    return lax.optimization_barrier(array)


def join(*parts: Float[Array, "*shape _"]) -> Float[Array, "*shape c"]:
    return hold(jnp.concatenate([hold(part) for part in parts], axis=-1))


def planes(image: Float[Array, "*shape c"]) -> list[Float[Array, "*shape 1"]]:
    """Each channel on its own."""
    return [hold(plane) for plane in jnp.split(hold(image), image.shape[-1], axis=-1)]


def channel_sum(image: Float[Array, "*shape c"]) -> Float[Array, "*shape 1"]:
    """A few channels are added one by one: on a CPU, reducing a short last axis is several times slower."""
    if image.shape[-1] > _FEW:
        return image.sum(axis=-1, keepdims=True)
    first, *rest = jnp.split(image, image.shape[-1], axis=-1)
    return sum(rest, first)
