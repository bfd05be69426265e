import numpy as np

from jaxvfi.data.sampling.synthetic import render_scene
from tests.pictures import psnr, texture

TEXTURES = [texture(90, 120), texture(7, 300, 1)]


def scene(seed, t):
    return render_scene(np.random.default_rng(seed), TEXTURES, 64, t)


def test_a_scene_follows_from_its_seed_and_only_its_target_from_t():
    for seed in range(8):
        early, late = scene(seed, 0.1), scene(seed, 0.9)
        assert early.shape == (3, 64, 64, 3) and early.dtype == np.uint8
        np.testing.assert_array_equal(early[::2], late[::2])
        np.testing.assert_array_equal(early, scene(seed, 0.1))


def test_the_target_is_nearer_to_the_frame_that_it_is_nearer_to_in_time():
    leads = [
        psnr(target, first) - psnr(target, last) for first, target, last in (scene(s, 0.1) for s in range(8))
    ]
    assert np.median(leads) > 3
