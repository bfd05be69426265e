import cv2
import jax
import numpy as np
import pytest

from jaxvfi.compiling import COMPILER_OPTIONS
from jaxvfi.images import read_image
from jaxvfi.ops.canny import canny
from jaxvfi.training.recipes import SAMPLE
from jaxvfi.video.reader import read_rgb
from tests.pictures import texture

jitted = jax.jit(canny, compiler_options=COMPILER_OPTIONS)
gradient_of = jax.jit(jax.grad(lambda image: canny(image).sum()), compiler_options=COMPILER_OPTIONS)


def f1_against_opencv(frame, low, high):
    grey = cv2.GaussianBlur(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY), (5, 5), 1)
    expected = cv2.Canny(grey, low, high, L2gradient=True) > 0
    found = np.asarray(jitted(frame[None] / np.float32(255), low, high))[0, ..., 0] > 0.5

    def share_near(edges, others):
        return cv2.dilate(others.astype(np.uint8), np.ones((3, 3)))[edges].mean()

    return 2 / (1 / share_near(found, expected) + 1 / share_near(expected, found))


@pytest.mark.parametrize(("low", "high"), [(50, 100), (100, 200)])
def test_it_finds_opencvs_edges_in_the_sample(low, high):
    _, frame = next(iter(read_rgb(SAMPLE)))
    assert f1_against_opencv(frame, low, high) > 0.95


def test_without_the_blur_which_opencv_rounds_long_chains_are_linked_alike():
    grey = cv2.GaussianBlur(texture(96, 128)[..., 0], (0, 0), 1)
    expected = cv2.Canny(grey, 20, 120, L2gradient=True) > 0
    found = jax.jit(lambda image: canny(image, 20, 120, sigma=0))(grey[None, ..., None] / np.float32(255))
    assert ((np.asarray(found)[0, ..., 0] > 0.5) != expected).sum() < 0.02 * expected.sum()


def test_it_finds_opencvs_edges_in_photographs(shared_data):
    for path in sorted(shared_data.glob("vimeo_triplet/**/im1.png"))[:4]:
        assert f1_against_opencv(read_image(path), 50, 100) > 0.95


def test_edges_are_thin_and_weak_ones_need_a_strong_neighbour():
    steps = np.zeros((2, 32, 32, 3), np.float32)
    steps[0, :, 16:] = np.linspace(60, 25, 32)[:, None, None] / 255
    steps[1, :, 16:] = 25 / 255
    linked, alone = np.asarray(jitted(steps))[..., 0] > 0.5
    assert (linked.sum(axis=1) == 1).all() and not alone.any()


@pytest.mark.parametrize("level", [0, 0.5, 1])
def test_the_gradient_is_finite_on_flat_images(level):
    assert np.isfinite(gradient_of(np.full((2, 32, 32, 3), level, np.float32))).all()


def test_the_gradient_matches_finite_differences():
    image = np.stack([texture(32, 32, seed) for seed in range(2)]) / np.float32(255)
    gradient = np.asarray(gradient_of(image))
    step = 1e-5 * gradient / abs(gradient).max()
    change = (np.float64(jitted(image + step)) - np.float64(jitted(image - step))).sum() / 2
    assert change == pytest.approx((gradient * step).sum(), rel=0.05) and change > 0
