import gc
from collections import OrderedDict
from itertools import count
from typing import ClassVar

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxvfi
from jaxvfi import UserError
from jaxvfi.flow.estimate import luma, pair_flow
from jaxvfi.flow.settings import FlowSettings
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
    [
        (np.uint8, 200),
        (np.uint16, 60000),
        (np.float16, 1),
        (np.float32, 1),
        (np.float64, 1),
        (">u2", 60000),
        (">f4", 1),
        (np.longdouble, 1),
        (jnp.bfloat16, 1),
    ],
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


def test_equal_frames_need_no_flow(monkeypatch):
    monkeypatch.delattr("jaxvfi.inference.pair.pair_flow")
    frame = flat(9, np.uint8)
    np.testing.assert_array_equal(jaxvfi.load("dis")(frame, frame.copy()), frame)


def test_a_midpoint_only_model_bisects():
    model = jaxvfi.Interpolator(Midpoint(), {})
    times = [0.125, 1 / 3, 0.5, 0.9]
    np.testing.assert_allclose(model(flat(0), flat(1), times)[:, 0, 0, 0], times, atol=1 / 64)


@pytest.fixture
def traces(monkeypatch):
    """The frame size and the precision of products each time that a new model is traced."""
    traces = []

    class Counted(Midpoint):
        def synthesize(self, frame0, *arguments):
            traces.append((frame0.shape[1:3], jax.config.jax_default_matmul_precision))
            return super().synthesize(frame0, *arguments)

    monkeypatch.setattr("jaxvfi.inference.loading.resolve_model", lambda name: (Counted(), {}))
    return traces


def test_times_and_sizes_that_pad_alike_share_one_program(traces):
    model = jaxvfi.load()
    model(flat(0), flat(1))
    assert model(flat(0, size=(9, 16)), flat(1, size=(9, 16)), 0.25).shape == (9, 16, 3)
    assert traces == [((16, 16), None)]


def test_only_the_programs_used_last_are_kept(traces, monkeypatch):
    monkeypatch.setattr("jaxvfi.compiling._SHAPES_PER_MODEL", 2)
    monkeypatch.setattr("jaxvfi.compiling._DROPS_PER_CLEARING", 6)
    monkeypatch.setattr("jaxvfi.compiling._drops", count(1))
    monkeypatch.setattr("jaxvfi.compiling._kept", OrderedDict())
    model, alive, clearings = jaxvfi.load(), [], []
    monkeypatch.setattr(jax, "clear_caches", lambda: clearings.append(len(alive)))
    for width in (16, 32, 16, 48, 16, 64, 32):
        model(flat(0, size=(16, width)), flat(1, size=(16, width)))
        gc.collect()
        alive.append(len(model.device.client.live_executables()))
    assert [size[1] for size, _ in traces] == [16, 32, 48, 64, 32]
    assert alive[0] < alive[1] >= max(alive[2:])
    assert clearings == [6]


def test_full_float32_can_be_chosen(traces):
    (model,) = jaxvfi.load(precision="highest").on_each_device()
    model(flat(0), flat(1), 0.25)
    assert (traces, model.precision) == ([((16, 16), "highest")], "highest")


def test_no_times_give_no_frames():
    assert jaxvfi.load("blend")(flat(0), flat(1), []).shape == (0, 5, 7, 3)


def test_bad_arguments_to_load_are_named():
    assert jaxvfi.load("blend", precision=jnp.bfloat16).precision == "bfloat16"
    with pytest.raises(UserError, match="bfloat16, highest, not 'bf16'"):
        jaxvfi.load("blend", precision="bf16")
    with pytest.raises(UserError, match="not by None"):
        jaxvfi.load(None)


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
        (flat(0), flat(1), "x", "t must"),
        (flat(0), flat(1), None, "t must"),
        (flat(0), flat(1), [0.5, [0.1, 0.2]], "t must"),
        ([[1], [1, 2]], flat(1), 0.5, "not an array"),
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
