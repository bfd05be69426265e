"""Splitting, joining and summing a few channels, in forms that XLA compiles well for a CPU."""

from functools import partial
from itertools import accumulate

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops import channels
from jaxvfi.ops.cpu.barriers import hold

FEW = 8
"""Up to this many channels, a CPU does best with each one written out."""


@channels.join.cpu_form
def join(*parts: Float[Array, "*shape _"]) -> Float[Array, "*shape c"]:
    """Concatenate channels. Narrow parts are padded and added, which a CPU does several times faster."""
    widths = [part.shape[-1] for part in parts]
    if max(widths) > FEW:
        return hold(jnp.concatenate([hold(part) for part in parts], axis=-1))
    if len(parts) > FEW:
        # Whole groups vectorise, and a ragged last one does not.
        parts += (jnp.zeros_like(parts[0][..., :1]),) * (-sum(widths) % FEW)
        groups = [join(*parts[start : start + FEW]) for start in range(0, len(parts), FEW)]
        return add_padded(groups)[..., : sum(widths)]
    return add_padded([hold(part) for part in parts])


def add_padded(parts: list[Array]) -> Array:
    """A concatenation of channels that fuses with the arithmetic behind its parts."""
    ends = list(accumulate(part.shape[-1] for part in parts))
    first, *rest = (
        jnp.pad(part, [(0, 0)] * (part.ndim - 1) + [(end - part.shape[-1], ends[-1] - end)])
        for part, end in zip(parts, ends, strict=True)
    )
    return hold(sum(rest, first))


@channels.planes.cpu_form
def planes(image: Array) -> list[Array]:
    return [hold(plane) for plane in channels.planes.plain(hold(image))]


@channels.channel_sum.cpu_form
def channel_sum(image: Float[Array, "*shape c"]) -> Float[Array, "*shape 1"]:
    """A few channels are added one by one: on a CPU, reducing a short last axis is several times slower."""
    if image.shape[-1] > FEW:
        return channels.channel_sum.plain(image)
    return _sum_of_planes(image)


@jax.jit
def _sum_of_planes(image: Array) -> Array:
    first, *rest = jnp.split(image, image.shape[-1], axis=-1)
    return sum(rest, first)


@partial(jax.custom_vjp, nondiff_argnums=(1,))
def spread(values: Float[Array, " c"], shape: tuple[int, ...]) -> Float[Array, "*shape c"]:
    return channels.spread.plain(values, shape)


def _spread_backward(shape: tuple[int, ...], _: None, gradient: Array) -> tuple[Array]:
    # A product with ones is several times faster on a CPU than a sum over three axes.
    pixels = hold(gradient).reshape(-1, shape[-1])
    return (jnp.dot(hold(jnp.ones(len(pixels), pixels.dtype)), pixels, precision=lax.Precision.HIGHEST),)


spread.defvjp(lambda values, shape: (spread(values, shape), None), _spread_backward)
channels.spread.cpu_form(spread)
