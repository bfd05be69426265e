import cv2
import jax
import numpy as np
import pytest

from jaxvfi.data.batch import Batch
from jaxvfi.training.augment import augment
from jaxvfi.training.config import AugmentConfig
from tests.pictures import texture

SIDE, COUNT, T = 48, 128, 0.25
EVERYTHING = AugmentConfig(permute_colours=True)
jitted = jax.jit(augment, static_argnums=2)


def remap(picture, flow):
    grid = np.stack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)), axis=-1)
    return cv2.remap(picture, (grid + flow).astype(np.float32), None, cv2.INTER_LINEAR)


@pytest.fixture(scope="module")
def batch():
    """A texture that is stretched as it moves, so that the flow differs by place and direction."""
    grid = np.stack(np.meshgrid(np.arange(SIDE), np.arange(SIDE)), axis=-1)
    growth, shift = np.array([0.25, -0.15]), np.array([-2.0, 6.0])

    def flow(source, target):
        origin = (grid - source * shift) / (1 + source * growth)
        return origin * (1 + target * growth) + target * shift - grid

    def halved(*flows):
        return cv2.resize(np.concatenate(flows, -1), None, fx=0.5, fy=0.5).astype(np.float16)

    picture = cv2.GaussianBlur(texture(SIDE, SIDE), (0, 0), 1.5)
    frames = np.stack([remap(picture, flow(time, 0)) for time in (0, T, 1)])
    one = Batch(frames, np.float32(T), halved(flow(0, 1), flow(1, 0)), halved(flow(T, 0), flow(T, 1)))
    return jax.tree.map(lambda array: np.stack([array] * COUNT), one)


def test_every_flow_still_warps_its_frames_onto_each_other(batch):
    changed = jax.device_get(jitted(batch, jax.random.key(0), EVERYTHING))
    for (first, target, last), t, *flows in zip(*changed, strict=True):
        flow, teacher = (cv2.resize(flow.astype(np.float32), (SIDE, SIDE)) for flow in flows)
        for source, vectors, wanted in (
            (last, flow[..., :2], first),
            (first, flow[..., 2:], last),
            (first, teacher[..., :2], target),
            (last, teacher[..., 2:], target),
        ):
            assert cv2.absdiff(remap(source, vectors), wanted)[12:-12, 12:-12].mean() < 2
        np.testing.assert_allclose(teacher[..., :2] * (1 - t), teacher[..., 2:] * -t, atol=0.01)


def test_all_sixteen_arrangements_and_six_colour_orders_occur(batch):
    changed = jax.device_get(jitted(batch, jax.random.key(0), EVERYTHING))
    assert len({flow.tobytes() for flow in changed.flow}) == 16
    assert len({tuple(frames.sum(axis=(0, 1, 2))) for frames in changed.frames}) == 6


def test_it_can_be_switched_off(batch):
    unchanged = jitted(batch, jax.random.key(0), AugmentConfig(flip=False, turn=False, reverse=False))
    jax.tree.map(np.testing.assert_array_equal, unchanged, batch)
