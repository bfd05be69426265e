"""What the default weights are for: fast things in their place, and detail that does not pulse."""

import runpy

import cv2
import jax
import numpy as np
import pytest

import jaxvfi
from jaxvfi.evaluation.metrics import detail
from tests.pictures import page, panning

HEIGHT, WIDTH = 180, 320
TIMES = [0.25, 0.5, 0.75]


@pytest.fixture(scope="module")
def swift():
    return jaxvfi.load()


def misplaced(swift, frames, is_subject):
    """The pixels that show the subject and should not, or the reverse, as a share of the subject's own."""
    made, true = is_subject(swift(frames[0], frames[4], TIMES)), is_subject(np.stack(frames[1:4]))
    return (made != true).sum() / true.sum()


def is_bright(frames):
    return frames[..., 0] > 180


def grounds():
    return [ground // 2 for ground in panning(HEIGHT, WIDTH, range(5))]


def test_a_ball_that_leaves_its_outline_is_placed_on_its_path(swift):
    """On this busy ground some throws come out ragged. A ball that is lost scores 1 or more."""
    shares = []
    for step in [(11, 4), (-25, 9), (3, -21), (-9, -9), (16, 0), (0, 14), (20, -12), (-14, 17), (-22, -3)]:
        centres = [np.add((160, 90), np.multiply(step, index - 2)).tolist() for index in range(5)]
        frames = [
            cv2.circle(ground, at, 11, (255, 230, 120), -1)
            for ground, at in zip(grounds(), centres, strict=True)
        ]
        shares.append(misplaced(swift, frames, is_bright))
    assert np.median(shares) < 0.33 and max(shares) < 0.7


def test_a_thin_fast_pole_stays_whole(swift):
    frames = [
        cv2.line(ground, (120 + 9 * index, 20), (140 + 9 * index, 160), (240, 240, 240), 6)
        for index, ground in enumerate(grounds())
    ]
    assert misplaced(swift, frames, is_bright) < 0.25


def test_text_that_scrolls_by_more_than_a_line_stays_legible(swift):
    sheet = page(HEIGHT + 28, WIDTH)
    frames = [sheet[top : top + HEIGHT] for top in range(0, 29, 7)]
    assert misplaced(swift, frames, lambda frames: frames[..., 0] < 128) < 0.1


@pytest.mark.parametrize("pan", [0, 5])
def test_grain_is_as_strong_in_new_frames_as_in_their_sources(swift, pan):
    rng, times = np.random.default_rng(0), np.arange(1, 8) / 8
    first, last = (
        np.uint8(ground // 2 + 60 + rng.normal(0, 4, (HEIGHT, WIDTH, 1)))
        for ground in panning(HEIGHT, WIDTH, [0, pan])
    )
    ratios = [
        detail(frame, first, last, t) for frame, t in zip(swift(first, last, times), times, strict=True)
    ]
    assert min(ratios) > 0.92 and max(ratios) < 1.05


@pytest.mark.slow
def test_the_compiler_options_do_not_change_the_frame(swift):
    first, last = (
        cv2.circle(ground, (x, 90), 11, (255, 255, 255), -1)
        for ground, x in zip(grounds(), (100, 170), strict=False)
    )
    plain = jax.jit(swift.module.apply)(swift.variables, *swift.inputs(first, last)).frame[0]
    np.testing.assert_allclose(swift(first, last), 255 * np.clip(plain, 0, 1), atol=1)


@pytest.mark.slow
def test_the_hard_scenes_hold(swift, shared_data):
    tool = runpy.run_path(shared_data.parent / "tools" / "hard_scenes.py")
    limits = {"ball": 25, "pole": 28, "scroll": 10.5, "caption": 3, "cartoon": 25, "grain": 10}
    scores = dict(tool["scores"](swift, tool["validation_pictures"]()))
    assert {name: score for name, score in scores.items() if score > limits[name.partition("-")[0]]} == {}
