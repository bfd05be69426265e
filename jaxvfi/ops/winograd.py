"""A 3x3 convolution with half the multiplications, for CPUs: Winograd's F(4, 3) down the rows.

Four output rows come from six 1x3 convolutions in place of twelve. Doing the same along the columns as well
saves nothing more under XLA, whose extra passes over memory cost what the arithmetic gains.
"""

from collections.abc import Sequence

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

# An exported program may run on an accelerator, whose rounding the transforms would magnify.
_EXACT = lax.Precision.HIGHEST


@jax.custom_vjp
def winograd(x: Float[Array, "b h w c"], kernel: Float[Array, "3 3 c o"]) -> Float[Array, "b h w o"]:
    return _forward(x, kernel)[0]


@jax.jit
def _forward(x: Array, kernel: Array) -> tuple[Array, tuple[list[Array], Array]]:
    batch, height, width, _ = x.shape
    lines = _transform(x, _INPUT)
    products = (
        lax.conv_general_dilated(
            line[None, None],
            _combine(of_taps, list(kernel))[None],
            window_strides=(1, 1),
            padding="SAME",
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision=_EXACT,
        )
        for line, of_taps in zip(lines, _KERNEL, strict=True)
    )
    first, *rest = (
        weights[:, None, None]
        * hold(product).reshape(batch, -1, 1, width + 1, kernel.shape[-1])[..., :width, :]
        for weights, product in zip(_OUTPUT.T, products, strict=True)
    )
    return sum(rest, first).reshape(batch, -1, width, kernel.shape[-1])[:, :height], (lines, kernel)


@jax.jit
def _backward(saved: tuple[list[Array], Array], gradient: Array) -> tuple[Array, Array]:
    # The automatic gradient in the kernel would be a convolution of one channel, which is far slower.
    lines, kernel = saved

    def of_taps(line: Array, product_gradient: Array) -> Array:
        padded, transposed = jnp.pad(line, ((1, 1), (0, 0))), hold(product_gradient.T)
        shifted = (hold(padded[tap : tap + len(line)]) for tap in range(3))
        return jnp.stack([hold(jnp.dot(transposed, part, precision=_EXACT)) for part in shifted])

    transformed = list(map(of_taps, lines, _transform(gradient, _OUTPUT.T)))
    kernel_gradient = jnp.stack([_combine(weights, transformed) for weights in _KERNEL.T])
    return winograd(gradient, kernel[::-1, ::-1].mT), kernel_gradient.mT


winograd.defvjp(_forward, _backward)


def _transform(x: Float[Array, "b h w c"], matrix: np.ndarray) -> list[Float[Array, "pixels c"]]:
    """Mixtures of the rows of each band of four, with the rows on either side if `matrix` has six columns.

    Each mixture is one line, with a zero after every row: JAX 0.10 shares only long rows among cores.
    """
    batch, height, width, channels = x.shape
    bands, count = -(-height // 4), matrix.shape[1]
    above = (count - 4) // 2
    padded = jnp.pad(hold(x), ((0, 0), (above, 4 * bands + 3 * above - height), (0, 1), (0, 0)))
    padded = hold(padded).reshape(batch, -1, 4, width + 1, channels)
    rows = [padded[:, row // 4 : row // 4 + bands, row % 4] for row in range(count)]
    return [hold(_combine(weights, rows)).reshape(-1, channels) for weights in matrix]


def _combine(weights: np.ndarray, arrays: Sequence[Array]) -> Array:
    first, *rest = (array * weight for weight, array in zip(weights, arrays, strict=True) if weight)
    return sum(rest, first)
