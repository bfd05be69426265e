import socket
from pathlib import Path

import cv2
import numpy as np
import pytest

import jaxvfi
from jaxvfi.models.swift import Swift
from jaxvfi.training.plan import plan_run
from jaxvfi.video.reader import read_rgb
from tests.pictures import panning, psnr, texture

PACKAGE = Path(jaxvfi.__file__).parent
HEIGHT, WIDTH = 180, 320


@pytest.fixture(scope="module", params=["swift", "swift-psnr"])
def swift(request):
    return jaxvfi.load(request.param)


def test_it_is_small_loads_offline_and_is_the_recipes_model(swift, monkeypatch):
    monkeypatch.setattr(socket, "socket", None)
    path = PACKAGE / "weights" / f"{swift.name}.safetensors"
    recipe = plan_run(swift.name.replace("-", "_"), {"data": "clips"}).config
    assert jaxvfi.load(swift.name).module == jaxvfi.load(path).module == recipe.model
    assert path.stat().st_size <= 4_000_000


def test_the_default_is_the_class_as_it_stands():
    assert jaxvfi.load().module.clone(dtype=Swift.dtype) == Swift()


def test_it_beats_plain_flow_on_footage_that_it_was_not_trained_on(swift):
    clip = read_rgb(PACKAGE / "sample" / "bunny.mp4", wanted=lambda index: index < 60)
    frames = [cv2.resize(frame, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA) for _, frame in clip]

    def score(model):
        return np.mean([psnr(model(frames[i], frames[i + 2]), frames[i + 1]) for i in range(0, 56, 4)])

    # Frames this small are where `swift-psnr` has its finer flow and its refinement.
    assert score(swift) > score(jaxvfi.load("dis")) + {"swift": 0.1, "swift-psnr": 0.5}[swift.name]


def test_a_pan_is_followed_at_any_time_up_to_the_borders(swift):
    frames = panning(HEIGHT, WIDTH, [0, 5, 10, 15, 20])
    results = swift(frames[0], frames[4], [0.25, 0.5, 0.75])
    assert min(psnr(ours, true) for ours, true in zip(results, frames[1:4], strict=True)) > 36


def test_swift_psnr_beats_plain_flow_where_an_object_covers_its_ground():
    def frame(shift):
        picture = texture(HEIGHT, WIDTH)
        picture[60:120, 100 + shift : 160 + shift] = texture(60, 60, seed=1) // 2
        return picture

    inputs, truth = (frame(0), frame(16)), frame(8)
    ours, plain = (psnr(jaxvfi.load(name)(*inputs), truth) for name in ("swift-psnr", "dis"))
    assert ours > plain + 3


def test_what_does_not_change_stays_exactly(swift):
    first = texture(HEIGHT, WIDTH)
    np.testing.assert_array_equal(swift(first, first.copy()), first)
    last = first.copy()
    last[:8, :8] = 0
    np.testing.assert_array_equal(swift(first, last)[40:], first[40:])


def test_a_caption_stays_whatever_the_speed_of_its_ground(swift):
    """At some speeds each stroke lands on the next, as the bars of a moving fence would."""
    caption = cv2.putText(np.zeros((HEIGHT, WIDTH), np.uint8), "Until millions", (30, 99), 0, 1, 255, 2) > 200
    pairs = (panning(HEIGHT, WIDTH, [0, speed]) for speed in range(3, 20))
    middles = [
        swift(*(np.where(caption[..., None], np.uint8(255), ground // 2) for ground in pair))
        for pair in pairs
    ]
    whiteness = np.min(middles, axis=-1)
    assert (whiteness[:, caption] > 200).mean() > 0.99
    assert (whiteness[:, ~caption] > 180).mean() < 0.001


def test_new_frames_lead_smoothly_into_the_source_frames(swift):
    first, last = panning(HEIGHT, WIDTH, [0, 6])
    early, late = swift(first, last, [0.002, 0.998])
    assert min(psnr(early, first), psnr(late, last)) > 48


@pytest.mark.slow
def test_the_validation_score_holds(shared_data):
    assert jaxvfi.evaluate(jaxvfi.load("swift-psnr"), shared_data / "clips" / "val").psnr > 36.7
