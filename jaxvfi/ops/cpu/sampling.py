"""Sampling with a written gradient: XLA's CPU code for the automatic one is over ten times slower."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from jaxvfi.ops.cpu.barriers import hold
from jaxvfi.ops.cpu.batches import is_on_one_device
from jaxvfi.ops.cpu.channels import FEW, add_padded
from jaxvfi.ops.sampling import Kernel, Taps, gather, positions, sample, take, tap_weights, taps
from jaxvfi.ops.stencils import repeat_edges


def _each_example(function: Callable[..., Array], table: Array, index: Array, *rest: Array) -> Array:
    """Call `function` on each example's table and indices into it, or on all their tables joined into one."""
    batch, length = table.shape[:2]
    if not is_on_one_device(batch) or table.size > jnp.iinfo(index.dtype).max:
        return jax.vmap(function)(table, index, *rest)
    return function(lax.collapse(table, 0, 2), index + length * jnp.arange(batch)[:, None, None], *rest)


@gather.cpu_form
def _gather(image: Array, index: Array) -> Array:
    return _each_example(take, lax.collapse(image, 1, 3), index)


@sample.cpu_form
def _held_sample(kernel: Kernel, image: Array, x: Array, y: Array) -> Array:
    return hold(_sample(kernel, hold(image), x, y))


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _sample(kernel: Kernel, image: Array, x: Array, y: Array) -> Array:
    return _forward(kernel, image, x, y)[0]


def _forward(kernel: Kernel, image: Array, x: Array, y: Array) -> tuple[Array, Any]:
    # Held in here, so that the flow's gradient is not.
    x, y = hold(x), hold(y)
    return (_from_corners if min(image.shape[1:3]) > 1 else sample.plain)(kernel, image, x, y), (image, x, y)


@partial(jax.jit, static_argnums=0)
def _from_corners(kernel: Kernel, image: Array, x: Array, y: Array) -> Array:
    """A loop that gathers is not vectorised, so it is given one index for all taps, worked out before it."""
    (_, height, width, _), pixels = image.shape, image.astype(jnp.float32)
    (column, across), (row, down) = map(_corner, positions(x, y), (width, height))
    if kernel == "cubic":
        pixels, width = hold(repeat_edges(repeat_edges(pixels, 1, 1), 1, 2)), width + 2
    across_weights, down_weights = (tap_weights(kernel, hold(part)[..., None]) for part in (across, down))
    reach = (len(down_weights) - 1) * (width + 1)

    def tap(offset: int) -> Array:
        """The table moves instead of the index, which XLA would have to clamp again."""
        return _each_example(
            lambda table, index: take(table[offset : len(table) - reach + offset], index.astype(jnp.uint32)),
            lax.collapse(pixels, 1, 3),
            corners,
        )

    corners = hold(row * width + column)
    lines = (
        sum(tap(line * width + step) * weight for step, weight in enumerate(across_weights)) * line_weight
        for line, line_weight in enumerate(down_weights)
    )
    return jnp.asarray(sum(lines), image.dtype)


def _corner(position: Array, size: int) -> tuple[Array, Array]:
    """The pixel before each position, which is never the last, and the fraction beyond it."""
    position = jnp.clip(position, 0, size - 1)
    pixel = jnp.floor(jnp.minimum(position, size - 2))
    return pixel.astype(jnp.int32), position - pixel


@partial(jax.jit, static_argnums=0)
def _backward(kernel: Kernel, inputs: Any, gradient: Array) -> tuple[Array, Array, Array]:
    (image, x, y), gradient = inputs, gradient.astype(jnp.float32)
    across, down = positions(x, y)
    columns, column_slopes = _taps_and_slopes(kernel, across, image.shape[2])
    rows, row_slopes = _taps_and_slopes(kernel, down, image.shape[1])
    # As one complex array, so that XLA gathers once for both.
    both = hold(lax.complex(*_project(image, gradient, (column_slopes, rows), (columns, row_slopes))))
    return _scatter(image, columns, rows, gradient), both.real, both.imag


_sample.defvjp(_forward, _backward)


def _taps_and_slopes(kernel: Kernel, position: Array, size: int) -> tuple[Taps, Taps]:
    """The taps that sample at `position`, and those that give the sample's derivative in it."""
    own, slopes = jax.jvp(partial(taps, kernel, size=size), (position,), (jnp.ones_like(position),))
    return own, [(index, slope) for (index, _), (_, slope) in zip(own, slopes, strict=True)]


def _project(image: Array, gradient: Array, *grids: tuple[Taps, Taps]) -> list[Any]:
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
    channels, index = image.shape[-1], row * image.shape[2] + column
    if channels > FEW:
        return (_gather(image, index) * gradient).sum(axis=-1)
    return sum(
        _gather(plane, index)[..., 0] * gradient[..., channel]
        for channel, plane in enumerate(jnp.split(image, channels, axis=-1))
    )


def _scatter(image: Array, columns: Taps, rows: Taps, gradient: Array) -> Array:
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
