from dataclasses import replace

import cv2
import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.flow.estimate import luma, pair_flow
from jaxvfi.flow.global_motion import global_move
from jaxvfi.flow.settings import FlowSettings
from tests.pictures import page, panning, texture

PLAIN = FlowSettings(min_shrink=4)
MATCHING = replace(PLAIN, match_reach=64, dis_global_seed=True)


@pytest.mark.parametrize("seed", range(6))
def test_a_disc_is_found_in_both_directions_however_far_it_moves_and_its_ground_stays(seed):
    rng = np.random.default_rng(seed)
    start, move = rng.integers((40, 40), (200, 140)), rng.integers((50, -20), (200, 100))
    first, last = (
        cv2.circle(luma(texture(288, 448, seed)) // 2, at, 10, 250, -1) for at in (start, start + move)
    )
    cells = [(y // 4, x // 4) for x, y in (start, start + move)]
    assert np.abs(pair_flow(first, last, PLAIN)[cells[0]][:2] - move).max() > 20
    flow = pair_flow(first, last, replace(PLAIN, match_reach=64))
    np.testing.assert_allclose([flow[cells[0]][:2], -flow[cells[1]][2:]], [move, move], atol=2)
    assert np.abs(flow[cells[1]][:2]).max() < 20
    assert (np.abs(flow) < 2).mean() > 0.95


def test_a_thin_line_moves_across_itself_and_does_not_slide():
    first, last = (cv2.line(luma(texture(288, 448)) // 2, (x, 30), (x, 250), 250, 5) for x in (202, 246))
    on_line = pair_flow(first, last, MATCHING)[12:58, 50, :2]
    assert (np.abs(on_line - [44, 0]).max(axis=1) < 5).mean() > 0.9


@pytest.mark.parametrize("scroll", [29, 50, 71])
def test_a_page_is_not_matched_a_line_off(scroll):
    sheet = luma(page(400, 448, scroll))
    flow = pair_flow(sheet[:288], sheet[scroll : scroll + 288], MATCHING)
    assert (np.abs(flow[22:-4, 4:70, :2] - [0, -scroll]).max(axis=-1) < 2).mean() > 0.97


@pytest.mark.parametrize("shift", [-5, -2, 2, 5])
def test_a_tiled_picture_gets_the_shortest_of_its_equal_moves(shift):
    first = np.tile(luma(texture(64, 32)), (1, 8))
    np.testing.assert_array_equal(global_move(first, np.roll(first, shift, axis=1)), [shift, 0])


def test_the_global_move_is_opencvs_and_rest_or_noise_has_none():
    first, last = map(luma, panning(90, 161, [0, 9]))
    expected, _ = cv2.phaseCorrelate(np.float32(first), np.float32(last))
    np.testing.assert_allclose(global_move(first, last), expected, atol=0.6)
    noise = np.random.default_rng(0).integers(256, size=(2, 90, 160), dtype=np.uint8)
    assert global_move(*noise) is global_move(first, first) is global_move(0 * first, 0 * first) is None


@pytest.mark.parametrize("size", [(2, 2), (4, 300), (301, 5), (17, 18), (65, 67), (33, 1000)])
@pytest.mark.parametrize("shrink", [1, 4])
def test_unrelated_frames_of_any_shape_give_finite_flow(size, shrink):
    cells = np.random.default_rng(0).integers(256, size=(2, *size), dtype=np.uint8)
    first, last = cells.repeat(4, axis=1).repeat(4, axis=2)[:, : size[0], : size[1]]
    flow = pair_flow(first, last, replace(MATCHING, min_shrink=shrink, dis_recovery_radius=12))
    assert flow.shape == (*(-(-side // max(shrink, 2)) for side in size), 4) and np.isfinite(flow).all()


def test_a_reach_out_of_range_is_refused():
    with pytest.raises(UserError, match="match_reach"):
        FlowSettings(match_reach=1000)


def test_what_scrolls_under_a_bar_or_over_the_edge_moves_with_the_rest():
    sheet = luma(page(400, 448))
    first, last = sheet[:288].copy(), sheet[48:336].copy()
    first[:40] = last[:40] = 70
    flow = pair_flow(first, last, MATCHING)
    assert (np.abs(flow[13:22, 4:60, :2] - [0, -48]).max(axis=-1) < 2).mean() > 0.9
    assert (np.abs(flow[-12:, 4:60, 2:] - [0, 48]).max(axis=-1) < 2).mean() > 0.9
