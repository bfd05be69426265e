import cv2
import numpy as np
import pytest

from jaxvfi.ops.chroma import blockiness, share_colour
from tests.pictures import texture


def decoded(picture):
    """Through 4:2:0 and back, by OpenCV."""
    return cv2.cvtColor(cv2.cvtColor(picture, cv2.COLOR_RGB2YUV_I420), cv2.COLOR_YUV2RGB_I420)


def batch(picture):
    return picture[None] / np.float32(255)


@pytest.mark.parametrize("size", [(32, 48), (360, 640)])
def test_only_frames_with_cells_on_the_grid_count_as_blocky(size):
    picture = texture(*size) // 2 + 64
    video = decoded(picture)
    enlarged = picture[::2, ::2].repeat(2, axis=0).repeat(2, axis=1)
    others = picture, enlarged, video[1:-1], video[:, 1:-1], np.full_like(picture, 90), picture[:2, :2]
    assert blockiness(batch(video), batch(video)) == 1
    assert [blockiness(batch(other), batch(other)).item() for other in others] == [0] * 6


def test_shared_colour_is_nearer_to_what_a_decoder_gives():
    picture = texture(64, 66) // 2 + 64
    truth, moved = batch(decoded(picture[:, 1:-1].copy())), batch(decoded(picture)[:, 1:-1])
    shared = share_colour(moved, np.ones((1, 1, 1, 1)))
    assert np.square(shared - truth).mean() < 0.7 * np.square(moved - truth).mean()
    np.testing.assert_allclose(share_colour(truth, np.ones((1, 1, 1, 1))), truth, atol=1 / 255)
    np.testing.assert_array_equal(share_colour(moved, np.zeros((1, 1, 1, 1))), moved)
