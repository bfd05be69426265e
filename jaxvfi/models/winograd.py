"""A 3x3 convolution with half the multiplications, for CPUs: Winograd's F(4, 3) down the rows.

Four output rows come from six 1x3 convolutions in place of twelve. Doing the same along the columns as well
saves nothing more under XLA, whose extra passes over memory cost what the arithmetic gains.
"""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.channels import hold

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
_KERNEL = np.array([[6, 0, 0], [-4, -4, -4], [-4, 4, -4], [1, 2, 4], [1, -2, 4], [0, 0, 24]], np.float32) / 24
_OUTPUT = np.array(
    [[1, 1, 1, 1, 1, 0], [0, 1, -1, 2, -2, 0], [0, 1, 1, 4, 4, 0], [0, 1, -1, 8, -8, 1]], np.float32
)

_MIN_CHANNELS = 32
_MIN_MULTIPLICATIONS = 1e8


def same_size_convolution(x: Array, kernel: Array, *arguments: Any, **keywords: Any) -> Array:
    """A `conv_general_dilated` for a 3x3 `nn.Conv` of stride 1 and padding 1: Winograd's where that pays."""
    pays = x.shape[-1] >= _MIN_CHANNELS and x[..., 0].size * kernel.size >= _MIN_MULTIPLICATIONS
    if pays and x.dtype == jnp.float32 and jax.default_backend() == "cpu":
        return winograd(x, kernel)
    return lax.conv_general_dilated(x, kernel, *arguments, **keywords)


@jax.jit
def winograd(x: Float[Array, "b h w c"], kernel: Float[Array, "3 3 c o"]) -> Float[Array, "b h w o"]:
    batch, height, width, channels = x.shape
    bands = -(-height // 4)
    padded = jnp.pad(hold(x), ((0, 0), (1, 4 * bands + 3 - height), (0, 1), (0, 0)))
    padded = hold(padded).reshape(batch, bands + 1, 4, width + 1, channels)
    rows = [padded[:, row // 4 : row // 4 + bands, row % 4] for row in range(6)]
    products = (
        _along_rows(_combine(of_rows, rows), _combine(of_taps, list(kernel)))
        for of_rows, of_taps in zip(_INPUT, _KERNEL, strict=True)
    )
    first, *rest = (
        weights[:, None, None] * product[:, :, None, :width]
        for weights, product in zip(_OUTPUT.T, products, strict=True)
    )
    return sum(rest, first).reshape(batch, 4 * bands, width, -1)[:, :height]


def _along_rows(x: Float[Array, "b h w c"], kernel: Float[Array, "3 c o"]) -> Float[Array, "b h w o"]:
    """Each row must end in a zero. They are joined, because JAX 0.10 shares only long rows among cores."""
    product = lax.conv_general_dilated(
        hold(x).reshape(len(x), 1, -1, x.shape[-1]),
        kernel[None],
        window_strides=(1, 1),
        padding="SAME",
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        # An exported program may run on an accelerator, whose rounding the transforms would magnify.
        precision=lax.Precision.HIGHEST,
    )
    return hold(product).reshape(*x.shape[:-1], -1)


def _combine(weights: np.ndarray, arrays: Sequence[Array]) -> Array:
    first, *rest = (array * weight for weight, array in zip(weights, arrays, strict=True) if weight)
    return sum(rest, first)
