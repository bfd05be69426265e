"""A 3x3 convolution with a quarter of the multiplications, for CPUs: Winograd's F(4x4, 3x3).

A tile of 4x4 outputs comes from 36 matrix products in place of 144. They are taken in six groups, one for
each mixture of rows: with all 36 in one array, too much passes between the cores' caches.
"""

from collections.abc import Sequence

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.cpu.barriers import hold

# The transforms of Lavin and Gray (2016), for the points 0, 1, -1, 2, -2 and infinity.
_INPUT = np.array(
    [
        [4, 0, -5, 0, 1, 0],
        [0, -4, -4, 1, 1, 0],
        [0, 4, -4, -1, 1, 0],
        [0, -2, -1, 2, 1, 0],
        [0, 2, -1, -2, 1, 0],
        [0, 4, 0, -5, 0, 1],
    ],
    np.float32,
)
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]]) / 24
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)
_TAPS = np.kron(_KERNEL, _KERNEL).reshape(6, 6, 9).astype(np.float32)
"""For each group, its six kernels as mixtures of the nine taps."""

_Saved = tuple[list[Array], Array]
"""The groups of transformed inputs, and the kernel."""


@jax.custom_vjp
def winograd(x: Float[Array, "b h w c"], kernel: Float[Array, "3 3 c o"]) -> Float[Array, "b h w o"]:
    """With a pixel of zeros on every side."""
    return _forward(x, kernel)[0]


@jax.jit
def _forward(x: Array, kernel: Array) -> tuple[Array, _Saved]:
    (batch, height, width, channels), features = x.shape, kernel.shape[-1]
    down, across = -(-height // 4), -(-width // 4)
    padded = hold(jnp.pad(x, ((0, 0), (1, 4 * down + 3 - height), (1, 4 * across + 3 - width), (0, 0))))
    rows = _six(padded.reshape(batch, down + 1, 4, across + 1, 4, channels), axis=1)
    groups = [_mixtures(_INPUT, _six(_mixture(weights, rows), axis=2)) for weights in _INPUT]
    groups = [group.reshape(6, -1, channels) for group in groups]

    def lines(group: Array, of_taps: np.ndarray) -> Array:
        kernels = _product(of_taps, kernel.reshape(9, -1)).reshape(6, channels, features)
        return hold(_pixels(list(_product(group, kernels)), axis=1)).reshape(batch, down, -1, features)

    image = _pixels(list(map(lines, groups, _TAPS)), axis=2).reshape(batch, 4 * down, -1, features)
    return image[:, :height, :width], (groups, kernel)


def _held_forward(x: Array, kernel: Array) -> tuple[Array, _Saved]:
    # Or the gradients of later steps would each make the picture from the products again.
    image, saved = _forward(x, kernel)
    return hold(image), saved


@jax.jit
def _backward(saved: _Saved, gradient: Array) -> tuple[Array, Array]:
    groups, kernel = saved
    _, height, width, features = gradient.shape
    padded = jnp.pad(gradient, ((0, 0), (0, -height % 4), (0, -width % 4), (0, 0)))
    tiles = padded.reshape(-1, 4, padded.shape[2] // 4, 4, features).transpose(1, 3, 0, 2, 4)
    rows = [_transposed(row.reshape(4, -1, features)) for row in tiles]

    def kernel_share(group: Array, weights: np.ndarray, of_taps: np.ndarray) -> Array:
        kernels = _product(_mixtures(_OUTPUT.T, list(_mixture(weights, rows))), group)
        return _product(of_taps.T, kernels.reshape(6, -1))

    first, *rest = map(kernel_share, groups, _OUTPUT.T, _TAPS)
    kernel_gradient = hold(sum(rest, first)).reshape(3, 3, features, -1).mT
    return hold(winograd(gradient, hold(kernel[::-1, ::-1].mT))), kernel_gradient


winograd.defvjp(_held_forward, lambda saved, gradient: _backward(saved, hold(gradient)))


def _six(tiles: Array, axis: int) -> list[Array]:
    """Along one axis, each tile's four pixels and the next tile's first two."""
    before = (slice(None),) * axis
    return [tiles[*before, :-1, i] for i in range(4)] + [tiles[*before, 1:, i] for i in range(2)]


def _pixels(products: Sequence[Array], axis: int) -> Array:
    """Four pixels from six products, along a new axis."""
    first, *rest = (
        weights.reshape(4, *[1] * (product.ndim - axis)) * jnp.expand_dims(product, axis)
        for weights, product in zip(_OUTPUT.T, products, strict=True)
    )
    return sum(rest, first)


def _transposed(matrices: Array) -> Array:
    """Stored so. Without the padding, XLA stores them as they were and transposes them in every user."""
    return hold(jnp.pad(hold(matrices).mT, ((0, 0), (0, 0), (0, 16))))[..., :-16]


def _product(first: Array | np.ndarray, last: Array) -> Array:
    # The transforms would magnify any rounding of the factors.
    return hold(jnp.matmul(first, last, precision=lax.Precision.HIGHEST))


def _mixtures(matrix: np.ndarray, arrays: Sequence[Array]) -> Array:
    return hold(jnp.stack([_weighted_sum(weights, arrays) for weights in matrix]))


def _mixture(weights: np.ndarray, arrays: Sequence[Array]) -> Array:
    return hold(_weighted_sum(weights, arrays))


def _weighted_sum(weights: np.ndarray, arrays: Sequence[Array]) -> Array:
    first, *rest = (array * weight for weight, array in zip(weights, arrays, strict=True) if weight)
    return sum(rest, first)
