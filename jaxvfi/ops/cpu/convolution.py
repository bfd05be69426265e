"""Convolutions, in whichever form is fastest on a CPU."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array

from jaxvfi.ops.convolution import LAYOUT, convolve
from jaxvfi.ops.cpu.barriers import hold
from jaxvfi.ops.cpu.batches import is_on_one_device
from jaxvfi.ops.cpu.winograd import winograd

# Winograd trades multiplications for passes over pictures and kernel, which cost more outside a cache.
_MIN_CHANNELS, _MIN_UNCACHED_CHANNELS, _CACHED_VALUES = 32, 64, 10_000_000
_MIN_PIXELS = 700
_MIN_MULTIPLICATIONS = 5e7
_NARROW = 16
"""XLA hands a convolution to its fast library only if it has more channels than this, in or out."""
_CELLS = {(4, 2): 2, (5, 1): 2, (7, 1): 3}
"""By a kernel's side and stride: the side of the cells of pixels of which it reaches 3x3."""


@convolve.cpu_form
def _convolve(x: Array, kernel: Array, stride: int = 1) -> Array:
    if len(kernel) == 3 and x.dtype == jnp.float32:
        if stride == 1:
            return (
                winograd(x, kernel) if _winograd_pays(x.shape, kernel.shape[-1]) else _widened(x, kernel, 1)
            )
        if stride == 2 and x.shape[1] % 2 == x.shape[2] % 2 == 0:
            return _halve(x, kernel)
    if (cell := _CELLS.get((len(kernel), stride))) and x.dtype == jnp.float32:
        batch, height, width, channels = x.shape
        shape = batch, -(-height // cell), -(-width // cell), cell**2 * channels
        if _winograd_pays(shape, (cell // stride) ** 2 * kernel.shape[-1]):
            return _by_cells(x, kernel, stride, cell)
    # Or XLA merges a padding into it, and is far slower when the output is larger than the input.
    return convolve.plain(hold(x), kernel, stride)


def _winograd_pays(shape: tuple[int, ...], features: int) -> bool:
    pixels, channels = math.prod(shape[:3]), shape[3]
    # Judged on one example: batches are for training, where the direct kernel's gradient is far slower.
    is_cached = math.prod(shape[1:3]) * (channels + features) <= _CACHED_VALUES
    return (
        min(channels, features) >= (_MIN_CHANNELS if is_cached else _MIN_UNCACHED_CHANNELS)
        and pixels >= _MIN_PIXELS
        and 9 * pixels * channels * features >= _MIN_MULTIPLICATIONS
        and is_on_one_device(shape[0])
    )


def _by_cells(x: Array, kernel: Array, stride: int, cell: int) -> Array:
    """A larger kernel is a 3x3 one on a picture whose channels are the pixels of a cell."""
    (batch, height, width, channels), features, made = x.shape, kernel.shape[-1], cell // stride
    down, across = -(-height // cell), -(-width // cell)
    x = jnp.pad(x, ((0, 0), (0, down * cell - height), (0, across * cell - width), (0, 0)))
    cells = x.reshape(batch, down, cell, across, cell * channels).swapaxes(2, 3)
    # Along one axis: whether each tap joins a pixel of one of the three cells to a pixel that is made.
    read, written = np.arange(-cell, 2 * cell).reshape(3, cell, 1, 1), stride * np.arange(made)[:, None]
    joins = (read - written == np.arange(len(kernel)) - (len(kernel) - 1) // 2).astype(np.float32)
    taps = jnp.einsum("ypuj,xqvi,jico->yxpqcuvo", joins, joins, kernel)
    result = winograd(cells.reshape(batch, down, across, -1), taps.reshape(3, 3, cell**2 * channels, -1))
    result = result.reshape(batch, down, across, made, made * features).swapaxes(2, 3)
    return result.reshape(batch, down * made, -1, features)[:, : -(-height // stride), : -(-width // stride)]


def _widened(x: Array, kernel: Array, stride: int) -> Array:
    """A narrow 3x3 convolution makes two pixels at a time, as one with twice the channels."""
    (batch, height, width, channels), cell = x.shape, 2 * stride
    if not _NARROW // 2 < max(kernel.shape[2:]) <= _NARROW or width % cell:
        return convolve.plain(x, kernel, stride)
    # The two pixels read the cell before and their own, and at stride 1 the cell after.
    cells = 3 if stride == 1 else 2
    shifted = [
        jnp.pad(kernel, ((0, 0), (start, cells * cell - start - 3), (0, 0), (0, 0)))
        for start in (cell - 1, cell - 1 + stride)
    ]
    pairs = lax.conv_general_dilated(
        hold(x).reshape(batch, height, width // cell, -1),
        jnp.concatenate(shifted, axis=-1).reshape(3, cells, cell * channels, -1),
        window_strides=(stride, 1),
        padding=((1, 1), (1, cells - 2)),
        dimension_numbers=LAYOUT,
    )
    return hold(pairs).reshape(batch, height // stride, width // stride, -1)


@jax.custom_vjp
def _halve(x: Array, kernel: Array) -> Array:
    return _widened(x, kernel, 2)


def _halve_backward(inputs: tuple[Array, Array], gradient: Array) -> tuple[Array, Array]:
    """Each pixel of a 2x2 cell gets only the taps that reach it. XLA would multiply by zeros for the rest."""
    x, kernel = inputs

    def from_row(row: int) -> Array:
        """For both columns of the cell, side by side. The first tap reaches the cell before."""
        first, middle, last = kernel[row]
        own = hold(gradient @ jnp.concatenate([middle, last]).T)
        passed = hold(gradient @ first.T)[:, :, 1:]
        return own + jnp.pad(passed, ((0, 0), (0, 0), (0, 1), (x.shape[-1], 0)))

    lower = from_row(2) + jnp.pad(from_row(0)[:, 1:], ((0, 0), (0, 1), (0, 0), (0, 0)))
    x_gradient = hold(jnp.stack([from_row(1), lower], axis=2)).reshape(x.shape)
    return x_gradient, _halve_kernel_gradient(x, gradient)


def _halve_kernel_gradient(x: Array, gradient: Array) -> Array:
    """A matrix product for each row of taps."""
    batch, height, width, channels = x.shape
    planes = jnp.moveaxis(hold(x).reshape(batch, height, width // 2, 2 * channels), -1, 0)
    planes = hold(jnp.pad(planes, ((0, 0), (0, 0), (1, 1), (1, 0))))
    even, odd = planes.reshape(2, channels, batch, height // 2 + 1, 2, width // 2 + 1)
    pixels = hold(gradient).reshape(-1, gradient.shape[-1])

    def of_row(row: int) -> Array:
        rows = np.s_[:, :, row // 2 : row // 2 + height // 2, row % 2]
        columns = hold(jnp.stack([odd[rows][..., :-1], even[rows][..., 1:], odd[rows][..., 1:]]))
        return hold(columns.reshape(3 * channels, -1) @ pixels).reshape(3, channels, -1)

    return jnp.stack([of_row(row) for row in range(3)])


_halve.defvjp(lambda x, kernel: (_halve(x, kernel), (x, kernel)), _halve_backward)
