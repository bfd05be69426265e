from typing import ClassVar

import numpy as np
import pytest

import jaxvfi
from jaxvfi import UserError
from jaxvfi.flow.estimate import luma, pair_flow
from jaxvfi.flow.settings import FlowSettings
from jaxvfi.inference.programs import synthesize_frame
from jaxvfi.models.baselines import Blend
from tests.pictures import panning, psnr, texture


class Midpoint(Blend):
    midpoint_only: ClassVar[bool] = True

    @property
    def size_multiple(self):
        return 16

    def synthesize(self, frame0, frame1, encoded, t, train):
        return super().synthesize(frame0, frame1, encoded, 0 * t + 0.5, train)


def flat(value, dtype=np.float32, size=(5, 7)):
    return np.full((*size, 3), value, dtype)


@pytest.mark.parametrize(
    ("dtype", "peak"),
    [(np.uint8, 200), (np.uint16, 60000), (np.float16, 1), (np.float32, 1), (np.float64, 1)],
)
def test_the_inputs_dtype_comes_back(dtype, peak):
    frame = jaxvfi.load("blend")(flat(0, dtype), flat(peak, dtype), 0.25)
    assert frame.dtype == dtype
    np.testing.assert_array_equal(frame, flat(peak / 4, dtype))


def test_flow_moves_a_picture_to_any_time_at_an_odd_size():
    frames = panning(75, 131, [0, 2, 4, 6, 8])
    results = jaxvfi.load("dis")(frames[0], frames[4], [0, 0.25, 0.5, 0.75, 1])
    np.testing.assert_array_equal(results[[0, 4]], [frames[0], frames[4]])
    assert all(
        psnr(ours[:, 10:-10], true[:, 10:-10]) > 38 for ours, true in zip(results, frames, strict=True)
    )


def test_several_times_give_the_frames_of_single_calls_in_order():
    model, frames, times = jaxvfi.load("dis"), panning(40, 56, [0, 8]), [0.9, 0, 0.3, 0.6, 0.1]
    np.testing.assert_array_equal(model(*frames, times), [model(*frames, t) for t in times])
    with pytest.raises(UserError, match="from 0 to 1"):
        model(*frames, [0.5, 2])


def test_a_midpoint_only_model_bisects():
    model = jaxvfi.Interpolator(Midpoint(), {})
    times = [0.125, 1 / 3, 0.5, 0.9]
    np.testing.assert_allclose(model(flat(0), flat(1), times)[:, 0, 0, 0], times, atol=1 / 64)


def test_times_and_sizes_that_pad_alike_share_one_program():
    model = jaxvfi.Interpolator(Midpoint(), {})
    model(flat(0), flat(1))
    compiled = synthesize_frame._cache_size()
    assert model(flat(0, size=(9, 16)), flat(1, size=(9, 16)), 0.25).shape == (9, 16, 3)
    assert synthesize_frame._cache_size() == compiled


def test_the_colour_of_clear_pixels_does_not_leak():
    clear_green, solid_red = (
        np.full((4, 4, 4), value, np.uint8) for value in ([0, 255, 0, 0], [250, 0, 0, 200])
    )
    assert jaxvfi.load("blend")(clear_green, solid_red)[0, 0].tolist() == [250, 0, 0, 100]


def test_inputs_feed_the_pure_function():
    model, (first, last) = jaxvfi.load("blend"), panning(8, 8, [0, 2])
    prediction = model.module.apply(model.variables, *model.inputs(first, last, 0.25))
    np.testing.assert_allclose(prediction.frame[0] * 255, model(first, last, 0.25), atol=0.51)


@pytest.mark.parametrize(
    ("first", "last", "t", "message"),
    [
        (flat(0), flat(0, size=(5, 8)), 0.5, "differ"),
        (flat(0), flat(0, np.uint8), 0.5, "differ"),
        (flat(0)[..., 0], flat(0)[..., 0], 0.5, "shape"),
        (flat(0), flat(255), 0.5, r"\[0, 1\]"),
        (flat(0), flat(np.nan), 0.5, r"\[0, 1\]"),
        (flat(0, np.int64), flat(0, np.int64), 0.5, "uint8"),
        (flat(0), flat(1), 1.5, "t must"),
        (flat(0), flat(1), np.nan, "t must"),
        (flat(0, size=(1, 20000)), flat(1, size=(1, 20000)), 0.5, "limit"),
    ],
)
def test_bad_frames_are_refused(first, last, t, message):
    with pytest.raises(UserError, match=message):
        jaxvfi.load("blend")(first, last, t)


def test_a_misspelt_model_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean 'swift'"):
        jaxvfi.load("swfit")


@pytest.mark.parametrize("max_pixels", [0, 8000, 2000])
def test_flow_is_in_frame_pixels_at_every_working_size(max_pixels):
    settings = FlowSettings(max_pixels=max_pixels)
    flow = pair_flow(*map(luma, panning(128, 192, [0, 6])), settings)
    assert flow.shape[0] * settings.stride(128, 192) == 128
    np.testing.assert_allclose(np.median(flow, axis=(0, 1)), [6, 0, -6, 0], atol=0.3)


@pytest.mark.parametrize("size", [(1, 1), (3, 900), (700, 9), (16, 16), (33, 300)])
def test_flow_takes_any_shape(size):
    first, last = (luma(texture(*size, seed)) for seed in (0, 1))
    flow = pair_flow(first, last, FlowSettings(min_shrink=2))
    assert flow.shape == (-(-size[0] // 2), -(-size[1] // 2), 4) and np.isfinite(flow).all()
