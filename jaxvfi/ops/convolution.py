"""3x3 convolutions, in whichever form is fastest."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.batches import is_on_one_device
from jaxvfi.ops.channels import hold
from jaxvfi.ops.winograd import winograd

_MIN_CHANNELS = 32
_MIN_MULTIPLICATIONS = 1e8


def convolve(
    x: Float[Array, "b h w c"], kernel: Float[Array, "3 3 c o"], stride: int = 1
) -> Float[Array, "b H W o"]:
    """With a pixel of zeros on every side."""
    if x.dtype == jnp.float32 and jax.default_backend() == "cpu":
        pays = x.shape[-1] >= _MIN_CHANNELS and x[..., 0].size * kernel.size >= _MIN_MULTIPLICATIONS
        if stride == 1 and pays and is_on_one_device(x.shape[0]):
            return winograd(x, kernel)
        if stride == 2 and x.shape[1] % 2 == x.shape[2] % 2 == 0:
            return _halve(x, kernel)
    return _direct(x, kernel, stride)


def _direct(x: Array, kernel: Array, stride: int) -> Array:
    layout = ("NHWC", "HWIO", "NHWC")
    return lax.conv_general_dilated(x, kernel, (stride, stride), ((1, 1), (1, 1)), dimension_numbers=layout)


@jax.custom_vjp
def _halve(x: Array, kernel: Array) -> Array:
    return _direct(x, kernel, 2)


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
    (kernel_gradient,) = jax.vjp(lambda kernel: _direct(x, kernel, 2), kernel)[1](gradient)
    return hold(jnp.stack([from_row(1), lower], axis=2)).reshape(x.shape), kernel_gradient


_halve.defvjp(lambda x, kernel: (_halve(x, kernel), (x, kernel)), _halve_backward)
