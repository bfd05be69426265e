"""Backward warping: out(y, x) = image(y + flow_y, x + flow_x), with coordinates clamped to the image."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.ops.channels import channel_sum

Kernel = Literal["linear", "cubic"]
_Taps = Sequence[tuple[Array, Array]]
"""Along one axis: the index and the weight of each sample."""

_CUBIC_A = -0.75  # The sharpness that OpenCV and PyTorch use.


@partial(jax.jit, static_argnames="kernel")
def warp(
    image: Float[Array, "b h w c"], flow: Float[Array, "b h w 2"], kernel: Kernel = "linear"
) -> Float[Array, "b h w c"]:
    """Sample `image` where `flow` points. Coordinates are float32 whatever the arrays' type."""
    return _warp(kernel, image, flow.astype(jnp.float32))


def warp_and_blend(
    frame0: Float[Array, "b h w c"],
    frame1: Float[Array, "b h w c"],
    flow: Float[Array, "b h w 4"],
    mask: Float[Array, "b #h #w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """Warp each frame by its half of `flow`, and mix them with the weight `mask` on the first."""
    warped0, warped1 = warp(frame0, flow[..., :2], kernel), warp(frame1, flow[..., 2:], kernel)
    return warped1 + mask * (warped0 - warped1)


def sample_positions(flow: Float[Array, "b h w 2"]) -> tuple[Float[Array, "b h w"], Float[Array, "b h w"]]:
    """The x and y that `flow` points at, before clamping."""
    _, height, width, _ = flow.shape
    x = jnp.arange(width, dtype=jnp.float32) + flow[..., 0]
    y = jnp.arange(height, dtype=jnp.float32)[:, None] + flow[..., 1]
    return x, y


def _weights(kernel: Kernel, fraction: Array) -> list[Array]:
    if kernel == "linear":
        return [1 - fraction, fraction]
    rest = 1 - fraction
    before, after = _CUBIC_A * fraction * rest * rest, _CUBIC_A * fraction * fraction * rest
    near = ((_CUBIC_A + 2) * fraction - (_CUBIC_A + 3)) * fraction * fraction + 1
    return [before, near, 1 - before - near - after, after]


def _taps(kernel: Kernel, position: Array, size: int) -> tuple[_Taps, _Taps]:
    """The taps that sample at `position`, and those that give the sample's derivative in it."""
    clamped = jnp.clip(position, 0, size - 1)
    corner = jnp.floor(clamped)
    inside = (clamped == position).astype(jnp.float32)
    weights, slopes = jax.jvp(partial(_weights, kernel), (clamped - corner,), (inside,))
    first = corner.astype(jnp.int32) - (len(weights) // 2 - 1)
    indices = [jnp.clip(first + offset, 0, size - 1) for offset in range(len(weights))]
    return list(zip(indices, weights, strict=True)), list(zip(indices, slopes, strict=True))


def _both_taps(kernel: Kernel, flow: Array) -> tuple[tuple[_Taps, _Taps], tuple[_Taps, _Taps]]:
    x, y = sample_positions(flow)
    return _taps(kernel, x, flow.shape[2]), _taps(kernel, y, flow.shape[1])


def _sample(image: Array, columns: _Taps, rows: _Taps) -> Array:
    batch, height, width, channels = image.shape
    pixels = image.reshape(batch, height * width, channels)

    # The batch stays an axis of the gather, so that a sharded batch needs no communication.
    @jax.vmap
    def gather(source: Array, index: Array) -> Array:
        return source.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    def sample_row(row: Array) -> Any:
        return sum(gather(pixels, row * width + column) * weight[..., None] for column, weight in columns)

    return jnp.asarray(sum(sample_row(row) * weight[..., None] for row, weight in rows))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _warp(kernel: Kernel, image: Array, flow: Array) -> Array:
    (columns, _), (rows, _) = _both_taps(kernel, flow)
    return _sample(image, columns, rows).astype(image.dtype)


def _warp_forward(kernel: Kernel, image: Array, flow: Array) -> tuple[Array, tuple[Array, Array]]:
    return _warp(kernel, image, flow), (image, flow)


def _warp_backward(kernel: Kernel, inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    # Written out because XLA's CPU code for the automatic derivative is over ten times slower.
    image, flow = inputs
    (columns, column_slopes), (rows, row_slopes) = _both_taps(kernel, flow)
    gradient = gradient.astype(jnp.float32)
    (image_gradient,) = jax.vjp(lambda source: _sample(source, columns, rows), image)[1](gradient)
    slopes = _sample(image, column_slopes, rows), _sample(image, columns, row_slopes)
    return image_gradient, jnp.concatenate([channel_sum(gradient * slope) for slope in slopes], axis=-1)


_warp.defvjp(_warp_forward, _warp_backward)
