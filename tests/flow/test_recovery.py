import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.flow.estimate import luma, one_way_flow
from jaxvfi.flow.recovery import match_blocks
from jaxvfi.flow.settings import FlowSettings
from tests.pictures import panning, texture

RECOVERING = FlowSettings(dis_recovery_radius=12)


def with_square(top, left, seed):
    picture = luma(texture(180, 320, seed))
    picture[top : top + 24, left : left + 24] = luma(texture(24, 24, seed + 100)) // 2
    return picture


@pytest.mark.parametrize(("seed", "move"), list(enumerate([(22, 0), (-20, 14), (0, -22), (18, 20)])))
def test_a_small_fast_thing_that_dis_loses_is_found(seed, move):
    first, last = with_square(80, 140, seed), with_square(80 + move[1], 140 + move[0], seed)
    plain, recovered = (one_way_flow(first, last, settings) for settings in (FlowSettings(), RECOVERING))
    on_square = np.s_[43:49, 73:79]
    assert np.abs(plain[on_square] - move).mean() > 5
    assert np.abs(recovered[on_square] - move).mean() < 1
    assert np.abs(recovered[:, :40]).max() < 0.5


def test_a_pan_is_left_as_it_is_even_where_the_picture_is_flat():
    first, last = map(luma, panning(96, 128, [0, 5]))
    first[40:56] = last[40:56] = 128
    assert np.abs(one_way_flow(first, last, RECOVERING)[4:-4, 8:-8] - [5, 0]).max() < 0.3


def test_a_repeating_pattern_is_too_ambiguous_to_be_matched():
    stripes = np.tile(np.uint8([0, 0, 0, 200, 200, 200]), (48, 12))
    flow = match_blocks(stripes, np.roll(stripes, 3, axis=1), np.zeros((48, 72, 2), np.float32), 12)
    assert not flow[:, 16:-16].any()


@pytest.mark.parametrize("size", [(2, 2), (4, 300), (301, 5), (65, 67), (33, 1000)])
def test_unrelated_frames_of_any_shape_give_finite_flow(size):
    first, last = np.random.default_rng(0).integers(256, size=(2, *size), dtype=np.uint8)
    flow = one_way_flow(first, last, RECOVERING)
    assert flow.shape == (-(-size[0] // 2), -(-size[1] // 2), 2) and np.isfinite(flow).all()


def test_a_radius_out_of_range_is_refused():
    with pytest.raises(UserError, match="dis_recovery_radius"):
        FlowSettings(dis_recovery_radius=-1)
