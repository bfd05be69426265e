import numpy as np
import pytest

from jaxvfi.flow.estimate import luma, one_way_flow, pair_flow
from jaxvfi.flow.lucas_kanade import spread
from jaxvfi.flow.settings import FlowSettings
from tests.pictures import panning

METHODS = ["farneback", "lucas_kanade"]


@pytest.mark.parametrize("method", METHODS)
def test_a_pan_is_found_in_both_directions(method):
    flow = pair_flow(*map(luma, panning(96, 128, [0, 3])), FlowSettings(method))
    assert flow.shape == (48, 64, 4) and flow.dtype == np.float32
    assert np.abs(flow[8:-8, 8:-8] - [3, 0, -3, 0]).mean() < 0.1


@pytest.mark.parametrize("method", METHODS)
def test_shrinking_large_frames_follows_moves_that_fixed_settings_lose(method):
    first, last = map(luma, panning(512, 768, [0, 24]))
    fixed, following = (
        np.abs(one_way_flow(first, last, FlowSettings(method, limit)) - [24, 0]).mean()
        for limit in (0, 10_000)
    )
    assert following < 2 and following < fixed / 2


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("size", [(2, 2), (4, 300), (64, 64)])
def test_frames_without_corners_are_at_rest(method, size):
    flat = np.full(size, 90, np.uint8)
    assert np.abs(pair_flow(flat, flat, FlowSettings(method))).max() < 1e-3


def test_tracks_become_a_field_without_spots():
    points, moves = np.float32([[30, 40], [130, 40]]), np.float32([[4, 0], [-4, 0]])
    row = spread(points, moves, 80, 160)[40, :, 0]
    np.testing.assert_allclose(row[[30, 130]], [4, -4], atol=0.05)
    assert (np.diff(row[32:128]) <= 0).all()
    assert np.abs(np.diff(row)).max() < 0.4
    np.testing.assert_allclose(spread(points[:1], moves[:1], 80, 160) - moves[0], 0, atol=1e-5)
