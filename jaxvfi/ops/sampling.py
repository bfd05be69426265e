"""Reading an image between its pixels, and the transposes of that."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Literal

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxvfi.ops.batches import is_on_one_device
from jaxvfi.ops.channels import FEW, add_padded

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


def _each_example(function: Callable[..., Array], table: Array, index: Array, *rest: Array) -> Array:
    """Call `function` on each example's table and indices into it, or on all their tables joined into one."""
    batch, length = table.shape[:2]
    if not is_on_one_device(batch) or table.size > jnp.iinfo(index.dtype).max:
        return jax.vmap(function)(table, index, *rest)
    return function(lax.collapse(table, 0, 2), index + length * jnp.arange(batch)[:, None, None], *rest)


def _gather(image: Array, row: Array, column: Array) -> Array:
    batch, height, width, channels = image.shape

    def gather(pixels: Array, index: Array) -> Array:
        return pixels.at[index].get(mode="promise_in_bounds", wrap_negative_indices=False)

    return _each_example(gather, image.reshape(batch, height * width, channels), row * width + column)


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
    channels = image.shape[-1]
    if channels > FEW:
        return (_gather(image, row, column) * gradient).sum(axis=-1)
    return sum(
        _gather(plane, row, column)[..., 0] * gradient[..., channel]
        for channel, plane in enumerate(jnp.split(image, channels, axis=-1))
    )


def scatter(image: Array, columns: Taps, rows: Taps, gradient: Array) -> Array:
    """The transpose of `sample`.

    A CPU pays for each window of a scatter, hardly for its width. So all of a pixel's taps are one window, in
    a buffer where each pixel has a place for every row of taps.
    """
    batch, height, width, channels = image.shape
    count = len(columns)
    before, wider, cell = count // 2 - 1, width + count - 1, count * channels
    across, down = (add_padded([weight[..., None] for _, weight in axis]) for axis in (columns, rows))
    starts = (rows[before][0] * wider + columns[before][0]) * cell

    def add(cells: Array, starts: Array, windows: Array) -> Array:
        return lax.scatter_add(
            cells,
            starts.reshape(-1, 1),
            windows.reshape(starts.size, -1),
            lax.ScatterDimensionNumbers((1,), (), (0,)),
            mode="promise_in_bounds",
        )

    def of_half(across: Array, down: Array, gradient: Array, starts: Array) -> tuple[Array, Array]:
        return starts, across[..., None, None] * down[..., None, :, None] * gradient[..., None, None, :]

    parts = (jnp.array_split(x, min(2, x.shape[1]), axis=1) for x in (across, down, gradient, starts))
    # One barrier keeps the halves in separate buffers, so that each scatter can have a core.
    halves = lax.optimization_barrier(list(map(of_half, *parts)))
    zeros = jnp.zeros((batch, height * wider * cell))
    upper, *lower = lax.optimization_barrier([_each_example(add, zeros, *half) for half in halves])
    cells = sum(lower, upper).reshape(batch, height, wider, cell)
    first, *rest = (
        jnp.pad(part, ((0, 0), (row, count - 1 - row), (0, 0), (0, 0)))
        for row, part in enumerate(jnp.split(cells, count, axis=-1))
    )
    return _fold(_fold(sum(rest, first), 1, before, height), 2, before, width).astype(image.dtype)


def _fold(padded: Array, axis: int, before: int, size: int) -> Array:
    """Taps beyond a side belong to its last row or column. Linear ones have no weight there."""
    low, result, high = jnp.split(padded, [before, before + size], axis)
    if not before:
        return result
    lines = (slice(None),) * axis
    return result.at[*lines, 0].add(low.sum(axis)).at[*lines, -1].add(high.sum(axis))
