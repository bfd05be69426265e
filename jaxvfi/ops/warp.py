"""Backward warping: out(y, x) = image(y + flow_y, x + flow_x), with coordinates clamped to the image."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.ops.channels import channel_sum, hold

Kernel = Literal["linear", "cubic"]
_Taps = Sequence[tuple[Array, Array]]
"""Along one axis: the index and the weight of each sample."""
_Planes = tuple[Array, Array]
"""The x and the y of a flow."""

_CUBIC_A = -0.75  # The sharpness that OpenCV and PyTorch use.


@partial(jax.jit, static_argnames="kernel")
def warp(
    image: Float[Array, "b H W c"], flow: Float[Array, "b h w 2"], kernel: Kernel = "linear"
) -> Float[Array, "b h w c"]:
    """Sample `image` where `flow`, which may be smaller, points. Coordinates are always float32."""
    x, y = jnp.unstack(flow.astype(jnp.float32), axis=-1)
    return hold(_warp(kernel, hold(image), (hold(x), hold(y))))


def warp_and_blend(
    frame0: Float[Array, "b h w c"],
    frame1: Float[Array, "b h w c"],
    flow: Float[Array, "b h w 4"],
    mask: Float[Array, "b #h #w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """Warp each frame by its half of `flow`, and mix them with the weight `mask` on the first."""
    to_first, to_last = jnp.split(flow, 2, axis=-1)
    warped0, warped1 = warp(frame0, to_first, kernel), warp(frame1, to_last, kernel)
    return warped1 + mask * (warped0 - warped1)


def sample_positions(flow: Float[Array, "b h w 2"]) -> tuple[Float[Array, "b h w"], Float[Array, "b h w"]]:
    """The x and y that `flow` points at, before clamping."""
    return _positions((flow[..., 0], flow[..., 1]))


def _positions(flow: _Planes) -> tuple[Array, Array]:
    _, height, width = flow[0].shape
    x = jnp.arange(width, dtype=jnp.float32) + flow[0]
    y = jnp.arange(height, dtype=jnp.float32)[:, None] + flow[1]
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


def _both_taps(
    kernel: Kernel, image: Array, flow: _Planes
) -> tuple[tuple[_Taps, _Taps], tuple[_Taps, _Taps]]:
    x, y = _positions(flow)
    return _taps(kernel, x, image.shape[2]), _taps(kernel, y, image.shape[1])


def _gather(image: Array, row: Array, column: Array) -> Array:
    batch, height, width, channels = image.shape

    # The batch stays an axis of the gather, so that a sharded batch needs no communication.
    @jax.vmap
    def gather(pixels: Array, index: Array) -> Array:
        return pixels.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return gather(image.reshape(batch, height * width, channels), row * width + column)


def _sample(image: Array, columns: _Taps, rows: _Taps) -> Array:
    def sample_row(row: Array) -> Any:
        return sum(_gather(image, row, column) * weight[..., None] for column, weight in columns)

    return jnp.asarray(sum(sample_row(row) * weight[..., None] for row, weight in rows))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _warp(kernel: Kernel, image: Array, flow: _Planes) -> Array:
    (columns, _), (rows, _) = _both_taps(kernel, image, flow)
    return _sample(image, columns, rows).astype(image.dtype)


def _warp_forward(kernel: Kernel, image: Array, flow: _Planes) -> tuple[Array, Any]:
    return _warp(kernel, image, flow), (image, flow)


def _warp_backward(kernel: Kernel, inputs: Any, gradient: Array) -> tuple[Array, _Planes]:
    # Written out because XLA's CPU code for the automatic derivative is over ten times slower.
    image, flow = inputs
    (columns, column_slopes), (rows, row_slopes) = _both_taps(kernel, image, flow)
    gradient = gradient.astype(jnp.float32)
    (image_gradient,) = jax.vjp(lambda source: _sample(source, columns, rows), image)[1](gradient)
    along_x, along_y = _sample(image, column_slopes, rows), _sample(image, columns, row_slopes)
    return image_gradient, (channel_sum(gradient * along_x)[..., 0], channel_sum(gradient * along_y)[..., 0])


_warp.defvjp(_warp_forward, _warp_backward)
