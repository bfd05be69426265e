"""Reading an image between its pixels."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from jaxvfi.ops.forms import Op

Kernel = Literal["linear", "cubic"]
Taps = Sequence[tuple[Array, Array]]
"""Along one axis: the index and the weight of each sample."""

_CUBIC_A = -0.75  # The sharpness that OpenCV and PyTorch use.


def tap_weights(kernel: Kernel, fraction: Array) -> list[Array]:
    """For a place that fraction of the way from one pixel to the next."""
    if kernel == "linear":
        return [1 - fraction, fraction]
    rest = 1 - fraction
    before, after = _CUBIC_A * fraction * rest * rest, _CUBIC_A * fraction * fraction * rest
    near = ((_CUBIC_A + 2) * fraction - (_CUBIC_A + 3)) * fraction * fraction + 1
    return [before, near, 1 - before - near - after, after]


def taps(kernel: Kernel, position: Array, size: int) -> Taps:
    """Along an axis of `size` pixels. Positions beyond it are clamped."""
    # `jnp.clip` alone would halve the gradient at the first and last pixel.
    clamped = lax.stop_gradient(jnp.clip(position, 0, size - 1))
    corner = jnp.floor(clamped)
    weights = tap_weights(kernel, jnp.where(clamped == position, position, clamped) - corner)
    first = corner.astype(jnp.int32) - (len(weights) // 2 - 1)
    return [(jnp.clip(first + offset, 0, size - 1), weight) for offset, weight in enumerate(weights)]


def positions(x: Float[Array, "b h w"], y: Float[Array, "b h w"]) -> tuple[Array, Array]:
    """The column and the row that each vector of a flow points to."""
    _, height, width = x.shape
    return jnp.arange(width, dtype=jnp.float32) + x, jnp.arange(height, dtype=jnp.float32)[:, None] + y


def take(pixels: Float[Array, "n c"], index: Int[Array, "*shape"]) -> Float[Array, "*shape c"]:
    """`pixels[index]`, for indices that are known to be in range."""
    return pixels.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)


@Op
def gather(image: Float[Array, "b H W c"], index: Int[Array, "b h w"]) -> Float[Array, "b h w c"]:
    """The pixels at `row * width + column` of each example."""
    return jax.vmap(take)(lax.collapse(image, 1, 3), index)


@Op
@partial(jax.jit, static_argnums=0)
def sample(
    kernel: Kernel, image: Float[Array, "b H W c"], x: Float[Array, "b h w"], y: Float[Array, "b h w"]
) -> Float[Array, "b h w c"]:
    """`image` where the flow (x, y) points. It is summed in float32, and so is its gradient."""
    (_, height, width, _), (across, down) = image.shape, positions(x, y)
    columns, rows, pixels = taps(kernel, across, width), taps(kernel, down, height), image.astype(jnp.float32)

    def sample_row(row: Array) -> Any:
        return sum(gather(pixels, row * width + column) * weight[..., None] for column, weight in columns)

    return jnp.asarray(sum(sample_row(row) * weight[..., None] for row, weight in rows), image.dtype)
