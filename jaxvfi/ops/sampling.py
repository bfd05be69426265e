"""Reading an image between its pixels, and the transposes of that."""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxvfi.ops.channels import FEW, add_padded, hold

Kernel = Literal["linear", "cubic"]
Taps = Sequence[tuple[Array, Array]]
"""Along one axis: the index and the weight of each sample."""

_CUBIC_A = -0.75  # The sharpness that OpenCV and PyTorch use.


def _weights(kernel: Kernel, fraction: Array) -> list[Array]:
    if kernel == "linear":
        return [1 - fraction, fraction]
    rest = 1 - fraction
    before, after = _CUBIC_A * fraction * rest * rest, _CUBIC_A * fraction * fraction * rest
    near = ((_CUBIC_A + 2) * fraction - (_CUBIC_A + 3)) * fraction * fraction + 1
    return [before, near, 1 - before - near - after, after]


def taps(kernel: Kernel, position: Array, size: int) -> tuple[Taps, Taps]:
    """The taps that sample at `position`, and those that give the sample's derivative in it."""
    clamped = jnp.clip(position, 0, size - 1)
    corner = jnp.floor(clamped)
    inside = (clamped == position).astype(jnp.float32)
    weights, slopes = jax.jvp(partial(_weights, kernel), (clamped - corner,), (inside,))
    first = corner.astype(jnp.int32) - (len(weights) // 2 - 1)
    indices = [jnp.clip(first + offset, 0, size - 1) for offset in range(len(weights))]
    return list(zip(indices, weights, strict=True)), list(zip(indices, slopes, strict=True))


def _gather(image: Array, row: Array, column: Array) -> Array:
    batch, height, width, channels = image.shape

    # The batch stays an axis of the gather, so that a sharded batch needs no communication.
    @jax.vmap
    def gather(pixels: Array, index: Array) -> Array:
        return pixels.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return gather(image.reshape(batch, height * width, channels), row * width + column)


def sample(image: Array, columns: Taps, rows: Taps) -> Array:
    def sample_row(row: Array) -> Any:
        return sum(_gather(image, row, column) * weight[..., None] for column, weight in columns)

    return jnp.asarray(sum(sample_row(row) * weight[..., None] for row, weight in rows))


def project(image: Array, gradient: Array, *grids: tuple[Taps, Taps]) -> list[Any]:
    """For each (columns, rows), the dot product of `sample` with `gradient`. They differ only in weights."""
    columns, rows = grids[0]
    products = [[_agreement(image, row, column, gradient) for column, _ in columns] for row, _ in rows]
    return [
        sum(
            product * across * down
            for in_row, (_, down) in zip(products, rows, strict=True)
            for product, (_, across) in zip(in_row, columns, strict=True)
        )
        for columns, rows in grids
    ]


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


def scatter(image: Array, columns: Taps, rows: Taps, gradient: Array) -> Array:
    """The transpose of `sample`. A row of taps is one window, and each row has a buffer, and so a core."""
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
    # Taps beyond a side belong to its last column. Linear ones have no weight there.
    left, result, right = jnp.split(padded, [before, before + width], axis=2)
    if before:
        result = result.at[:, :, 0].add(left.sum(axis=2)).at[:, :, -1].add(right.sum(axis=2))
    return result.astype(image.dtype)
