"""Backward warping: out(y, x) = image(y + flow_y, x + flow_x), with coordinates clamped to the image."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.channels import FEW, add_padded, hold

Kernel = Literal["linear", "cubic"]
_Taps = Sequence[tuple[Array, Array]]
"""Along one axis: the index and the weight of each sample."""
_Planes = tuple[Array, Array]
"""The x and the y of a flow."""

_CUBIC_A = -0.75  # The sharpness that OpenCV and PyTorch use.


def warp(
    image: Float[Array, "b H W c"], flow: Float[Array, "b h w 2"], kernel: Kernel = "linear"
) -> Float[Array, "b h w c"]:
    """Sample `image` where `flow`, which may be smaller, points. Coordinates are always float32."""
    x, y = jnp.split(flow, 2, axis=-1)
    return warp_by(image, x, y, kernel)


@partial(jax.jit, static_argnames="kernel")
def warp_by(
    image: Float[Array, "b H W c"],
    x: Float[Array, "b h w 1"],
    y: Float[Array, "b h w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """`warp`, for a flow whose planes are already apart."""
    x, y = (hold(plane[..., 0].astype(jnp.float32)) for plane in (x, y))
    return hold(_warp(kernel, hold(image), (x, y)))


def warp_pair(
    first: Float[Array, "b H W c"],
    last: Float[Array, "b H W c"],
    flow: Float[Array, "b h w 4"],
    kernel: Kernel = "linear",
) -> tuple[Float[Array, "b h w c"], Float[Array, "b h w c"]]:
    """Warp each picture by its half of `flow`."""
    to_first, to_last = jnp.split(flow, 2, axis=-1)
    return warp(first, to_first, kernel), warp(last, to_last, kernel)


def warp_and_blend(
    frame0: Float[Array, "b h w c"],
    frame1: Float[Array, "b h w c"],
    flow: Float[Array, "b h w 4"],
    mask: Float[Array, "b #h #w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """Mix the warped frames, with the weight `mask` on the first."""
    warped0, warped1 = warp_pair(frame0, frame1, flow, kernel)
    return warped1 + mask * (warped0 - warped1)


def sample_positions(flow: Float[Array, "b h w 2"]) -> tuple[Float[Array, "b h w"], Float[Array, "b h w"]]:
    """The x and y that `flow` points at, before clamping."""
    return _positions((flow[..., 0], flow[..., 1]))


def outside(flow: Float[Array, "b h w 2"]) -> Float[Array, "b h w 1"]:
    """From 0 to 1 as `flow` points up to a pixel beyond the frame, where a warp only repeats the border."""
    _, height, width, _ = flow.shape
    x, y = sample_positions(flow)
    beyond = jnp.maximum(jnp.maximum(-x, x - (width - 1)), jnp.maximum(-y, y - (height - 1)))
    return jnp.clip(beyond, 0, 1)[..., None]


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
    products = [[_agreement(image, row, column, gradient) for column, _ in columns] for row, _ in rows]

    def slope(across: _Taps, down: _Taps) -> Any:
        return sum(
            product * across_weight * down_weight
            for in_row, (_, down_weight) in zip(products, down, strict=True)
            for product, (_, across_weight) in zip(in_row, across, strict=True)
        )

    # As one complex array, so that XLA gathers once for both.
    both = hold(lax.complex(slope(column_slopes, rows), slope(columns, row_slopes)))
    return _scatter(image, columns, rows, gradient), (both.real, both.imag)


def _agreement(image: Array, row: Array, column: Array, gradient: Array) -> Any:
    """The dot product of each sampled pixel with its gradient."""
    batch, height, _, channels = image.shape
    if channels > FEW:
        return (_gather(image, row, column) * gradient).sum(axis=-1)
    values = image.reshape(batch, height, -1, 1)
    return sum(
        _gather(values, row, column * channels + channel)[..., 0] * gradient[..., channel]
        for channel in range(channels)
    )


def _scatter(image: Array, columns: _Taps, rows: _Taps, gradient: Array) -> Array:
    """The transpose of `_sample`. A row of taps is one window, and each row has a buffer, and so a core."""
    batch, height, width, channels = image.shape
    before, wider = len(columns) // 2 - 1, width + len(columns) - 1
    windows = add_padded([hold(weight)[..., None] * gradient for _, weight in columns])

    @jax.vmap
    def add(starts: Array, updates: Array) -> Array:
        return lax.scatter_add(
            jnp.zeros(height * wider * channels),
            starts.reshape(-1, 1) * channels,
            updates.reshape(starts.size, -1),
            lax.ScatterDimensionNumbers((1,), (), (0,)),
            mode="promise_in_bounds",
        )

    # One barrier keeps the updates in separate buffers, so that the scatters can run side by side.
    updates = lax.optimization_barrier([hold(weight)[..., None] * windows for _, weight in rows])
    starts = (row * wider + columns[before][0] for row, _ in rows)
    first, *rest = lax.optimization_barrier(list(map(add, starts, updates)))
    padded = sum(rest, first).reshape(batch, height, wider, channels)
    # Taps beyond a side belong to its last column.
    left, result, right = jnp.split(padded, [before, before + width], axis=2)
    result = (
        result.at[:, :, 0].add(left.sum(axis=2)).at[:, :, -1].add(right.sum(axis=2)) if before else result
    )
    return result.astype(image.dtype)


_warp.defvjp(_warp_forward, _warp_backward)
