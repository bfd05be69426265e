"""A shift as a gather, which a CPU runs faster than padding and slicing, and which fuses with its users."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from jaxvfi.ops.cpu.barriers import hold
from jaxvfi.ops.stencils import Image, shift


@partial(jax.custom_vjp, nondiff_argnums=(1, 2))
def _shift(image: Image, offset: int, axis: int) -> Image:
    return jnp.take(hold(image), jnp.arange(image.shape[axis]) + offset, axis, mode="clip")


def _shift_backward(offset: int, axis: int, _: None, gradient: Image) -> tuple[Image]:
    # The automatic gradient of a gather is a scatter, which is far slower.
    size, gradient = gradient.shape[axis], hold(gradient)
    index = jnp.arange(size).reshape(-1, *[1] * (gradient.ndim - axis - 1))
    edge, reach = (size - 1 if offset > 0 else 0), min(abs(offset) + 1, size)
    clamped = lax.slice_in_dim(gradient, *((size - reach, size) if offset > 0 else (0, reach)), axis=axis)
    moved = jnp.where((index >= offset) & (index < size + offset), _shift(gradient, -offset, axis), 0)
    return (jnp.where(index == edge, clamped.sum(axis, keepdims=True), moved),)


_shift.defvjp(lambda image, offset, axis: (_shift(image, offset, axis), None), _shift_backward)
shift.cpu_form(_shift)
