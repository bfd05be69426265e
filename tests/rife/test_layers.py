import jax
import numpy as np
import pytest
from flax import linen as nn

from jaxvfi.models.rife_layers import UpConv, conv
from jaxvfi.models.winograd import winograd


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def test_upconv_is_flaxs_transposed_convolution():
    x, kernel, bias = normal((2, 5, 7, 3), (4, 4, 3, 6), (6,))
    variables = {"params": {"kernel": kernel, "bias": bias}}
    expected = jax.jit(nn.ConvTranspose(6, (4, 4), (2, 2)).apply)(variables, x)
    np.testing.assert_allclose(jax.jit(UpConv(6).apply)(variables, x), expected, atol=1e-5)


@pytest.mark.parametrize("height", [1, 8, 11])
def test_winograd_is_a_convolution_with_its_gradients(height):
    x, kernel, cotangent = normal((2, height, 5, 4), (3, 3, 4, 6), (2, height, 5, 6))

    def direct(x, kernel):
        return conv(6, use_bias=False).apply({"params": {"kernel": kernel}}, x)

    def with_gradients(function):
        output, backward = jax.vjp(function, x, kernel)
        return output, *backward(cotangent)

    results = (jax.jit(with_gradients, static_argnums=0)(function) for function in (winograd, direct))
    for ours, expected in zip(*results, strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)
