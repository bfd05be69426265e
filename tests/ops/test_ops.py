import os
import re
import subprocess
import sys

import cv2
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.scipy.ndimage import map_coordinates
from numpy.testing import assert_allclose
from scipy import ndimage

from jaxvfi.ops.channels import join
from jaxvfi.ops.motion import flow_at
from jaxvfi.ops.resize import average_pool, enlarge, pixel_shuffle, shrink
from jaxvfi.ops.stencils import shift, smooth
from jaxvfi.ops.warp import warp
from tests.gradients import random, with_gradients


def reference_warp(image, flow):
    rows, columns = np.mgrid[: image.shape[1], : image.shape[2]]

    def plane(values, vectors):
        return map_coordinates(values, [rows + vectors[..., 1], columns + vectors[..., 0]], 1, "nearest")

    return jax.vmap(jax.vmap(plane, (2, None), 2))(image, flow)


@pytest.mark.parametrize("shape", [(2, 9, 13, 3), (1, 1, 6, 12), (1, 4, 1, 1)])
def test_warp_and_its_gradients_match_map_coordinates(shape):
    inputs = random(*shape), random(*shape[:3], 2, seed=1, scale=4)
    for ours, theirs in zip(
        with_gradients(warp, *inputs), with_gradients(reference_warp, *inputs), strict=True
    ):
        assert_allclose(ours, theirs, atol=2e-5)


@pytest.mark.parametrize(("kernel", "mode"), [("linear", "bilinear"), ("cubic", "bicubic")])
def test_warp_and_its_gradients_match_pytorch(kernel, mode):
    torch = pytest.importorskip("torch")
    image, flow = random(2, 9, 13, 3), random(2, 9, 13, 2, seed=1, scale=3)
    inputs = [torch.tensor(array, requires_grad=True) for array in (image, flow)]
    positions = inputs[1] + torch.tensor(np.mgrid[:9, :13][::-1].transpose(1, 2, 0).copy())
    grid = (2 * positions / torch.tensor([12, 8]) - 1).clamp(-1, 1)
    output = torch.nn.functional.grid_sample(inputs[0].permute(0, 3, 1, 2), grid, mode, "border", True)
    output = output.permute(0, 2, 3, 1)
    output.backward(torch.tensor(random(*image.shape, seed=9)))
    results = with_gradients(lambda *arrays: warp(*arrays, kernel), image, flow)
    for ours, theirs in zip(results, [output.detach(), *(tensor.grad for tensor in inputs)], strict=True):
        assert_allclose(ours, theirs.numpy(), atol=5e-5)


def test_warp_keeps_float32_coordinates_for_a_wide_bfloat16_picture():
    stripes = jnp.asarray(np.arange(4096) % 2, jnp.bfloat16).reshape(1, 1, -1, 1)
    flow = jnp.broadcast_to(jnp.array([0.25, 0], jnp.bfloat16), (1, 1, 4096, 2))
    warped = np.asarray(warp(stripes, flow), np.float32).ravel()
    assert_allclose(warped[:-2], np.tile([0.25, 0.75], 2047))


@pytest.mark.parametrize("factor", [2, 3, 4])
def test_resizes_match_opencv(factor):
    image = random(1, 12, 24, 3)
    large, small = (24 * factor, 12 * factor), (24 // factor, 12 // factor)
    for function, size, method in [
        (enlarge, large, cv2.INTER_LINEAR),
        (shrink, small, cv2.INTER_LINEAR),
        (average_pool, small, cv2.INTER_AREA),
    ]:
        ours = jax.jit(function, static_argnums=1)(image, factor)[0]
        assert_allclose(ours, cv2.resize(image[0], size, interpolation=method), atol=1e-5)


def test_pixel_shuffle_takes_the_output_channel_as_the_slowest_index():
    shuffled = pixel_shuffle(jnp.arange(8).reshape(1, 1, 1, 8))[0]
    assert shuffled.transpose(2, 0, 1).tolist() == [[[0, 1], [2, 3]], [[4, 5], [6, 7]]]


@pytest.mark.parametrize(("offset", "axis"), [(1, 1), (-1, 2), (3, 2), (-4, 1), (10, 1), (-7, 2)])
def test_shift_has_the_gradient_of_plain_indexing(offset, axis):
    image = random(2, 5, 7, 2)
    index = np.clip(np.arange(image.shape[axis]) + offset, 0, image.shape[axis] - 1)
    ours = with_gradients(lambda x: shift(x, offset, axis), image)
    assert_allclose(ours, with_gradients(lambda x: jnp.take(x, index, axis), image), atol=1e-5)


def test_smooth_matches_scipy():
    image = random(1, 6, 8, 1)
    kernel = np.outer([1, 2, 1], [1, 2, 1])[None, ..., None] / 16
    assert_allclose(jax.jit(smooth)(image), ndimage.convolve(image, kernel, mode="nearest"), atol=1e-6)


def test_flow_at_follows_a_zoom():
    positions = np.mgrid[:33, :33][::-1].transpose(1, 2, 0)[None].astype(np.float32) - 16
    zoom, t = 1.1, 0.3
    pair = np.concatenate([positions * (zoom - 1), positions * (1 / zoom - 1)], axis=-1)
    start = positions / (1 + t * (zoom - 1))
    expected = np.concatenate([start - positions, start * zoom - positions], axis=-1)
    assert_allclose(jax.jit(flow_at)(pair, t)[:, 3:-3, 3:-3], expected[:, 3:-3, 3:-3], atol=2e-3)


@pytest.mark.parametrize("widths", [[2], [3, 1, 4], [1] * 17 + [8], [1] * 70, [2, 9]])
def test_join_is_a_concatenation_with_its_gradients(widths):
    parts = [random(2, 3, 4, width, seed=seed) for seed, width in enumerate(widths)]
    expected = with_gradients(lambda *parts: jnp.concatenate(parts, axis=-1), *parts)
    for ours, theirs in zip(with_gradients(join, *parts), expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


SHARDED_GRADIENT = """
import jax, numpy as np
from jaxvfi.ops.canny import canny
from jaxvfi.ops.convolution import convolve
from jaxvfi.ops.warp import warp
sharding = jax.NamedSharding(jax.sharding.Mesh(jax.devices(), ("batch",)), jax.P("batch"))
x, kernel = jax.device_put(np.ones((4, 32, 32, 64), "f4"), sharding), np.ones((3, 3, 64, 64), "f4")
gradient = jax.grad(lambda x: canny(warp(convolve(x, kernel), x[..., :2])[..., :3]).sum())
print(jax.jit(gradient).lower(x).compile().as_text())
"""


def test_the_examples_of_a_sharded_batch_exchange_no_pixels():
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    program = subprocess.check_output([sys.executable, "-c", SHARDED_GRADIENT], env=environment, text=True)
    assert "scatter(" in program and not re.search(r"all-(gather|reduce|to-all)|collective-", program)
