from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from flax import linen as nn

from jaxvfi.models.layers import UpConv
from jaxvfi.ops.channels import spread
from jaxvfi.ops.convolution import convolve
from jaxvfi.ops.cpu import convolution as cpu_convolution
from jaxvfi.ops.cpu.winograd import winograd
from tests.gradients import with_gradients


def normal(*shapes):
    rng = np.random.default_rng(0)
    return [rng.standard_normal(shape, np.float32) for shape in shapes]


def assert_same_as_flax(fast, x, kernel, stride, padding):
    def direct(x, kernel):
        layer = nn.Conv(kernel.shape[-1], kernel.shape[:2], stride, padding=padding, use_bias=False)
        return layer.apply({"params": {"kernel": kernel}}, x)

    for ours, expected in zip(*(with_gradients(f, x, kernel) for f in (fast, direct)), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-4)


def test_upconv_is_flaxs_transposed_convolution():
    x, kernel, bias = normal((2, 5, 7, 3), (4, 4, 3, 6), (6,))
    variables = {"params": {"kernel": kernel, "bias": bias}}
    expected = jax.jit(nn.ConvTranspose(6, (4, 4), (2, 2)).apply)(variables, x)
    np.testing.assert_allclose(jax.jit(UpConv(6).apply)(variables, x), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("height", "width", "stride"),
    [(1, 5, 1), (11, 1, 1), (4, 8, 1), (2, 2, 2), (8, 6, 2), (7, 6, 2)],
)
def test_each_fast_convolution_is_flaxs_with_its_gradients(height, width, stride):
    x, kernel = normal((2, height, width, 4), (3, 3, 4, 6))
    assert_same_as_flax(
        winograd if stride == 1 else partial(convolve, stride=2), x, kernel, stride, padding=1
    )


@pytest.mark.parametrize(("channels", "features"), [(16, 4), (3, 16)])
@pytest.mark.parametrize(("width", "stride"), [(6, 1), (5, 1), (8, 2), (6, 2)])
def test_a_narrow_convolution_is_flaxs_with_its_gradients(channels, features, width, stride):
    x, kernel = normal((2, 4, width, channels), (3, 3, channels, features))
    assert_same_as_flax(partial(convolve, stride=stride), x, kernel, stride, padding=1)


@pytest.mark.parametrize("side", [1, 2, 4, 7])
def test_other_kernels_pad_as_flax_does(side):
    assert_same_as_flax(convolve, *normal((1, 6, 5, 2), (side, side, 2, 3)), 1, padding="SAME")


@pytest.mark.parametrize(("side", "stride", "size"), [(7, 1, (7, 6)), (5, 1, (4, 5)), (4, 2, (6, 5))])
def test_a_large_kernel_by_cells_is_flaxs_with_its_gradients(side, stride, size, monkeypatch):
    monkeypatch.setattr(cpu_convolution, "_winograd_pays", lambda *_: True)
    x, kernel = normal((2, *size, 2), (side, side, 2, 3))
    assert_same_as_flax(partial(convolve, stride=stride), x, kernel / side, stride, padding="SAME")


def test_spread_is_a_broadcast_with_its_gradient():
    (values,), shape = normal((5,)), (2, 3, 4, 5)
    functions = partial(spread, shape=shape), partial(jnp.broadcast_to, shape=shape)
    for ours, expected in zip(*(with_gradients(f, values) for f in functions), strict=True):
        np.testing.assert_allclose(ours, expected, atol=1e-5)
