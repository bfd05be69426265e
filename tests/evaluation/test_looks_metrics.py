import av
import cv2
import numpy as np
import pytest

import jaxvfi
from jaxvfi.evaluation.flicker import flicker
from jaxvfi.evaluation.metrics import psnr
from tests.pictures import panning

needs_vmaf = pytest.mark.skipif("libvmaf" not in av.filter.filters_available, reason="PyAV lacks libvmaf")


def test_flicker_minds_a_soft_or_dim_frame_and_not_a_displaced_one():
    truth, displaced = panning(128, 192, [0, 2])
    soft = cv2.GaussianBlur(truth, (0, 0), 1.5)
    assert psnr(soft, truth) > psnr(displaced, truth) and flicker(soft, truth) > 2 * flicker(displaced, truth)
    assert flicker(truth, truth) == 0
    assert flicker(truth // 2, truth // 2 + 5) == pytest.approx(5, abs=1e-3)


@needs_vmaf
def test_vmaf_falls_with_blur_and_is_full_for_the_moving_truth():
    frames = panning(96, 128, [0, 1, 2])
    makers = [lambda *_, size=size: cv2.blur(frames[1], (size, size)) for size in (1, 5, 9)]
    scores = [jaxvfi.evaluate(make, [frames], metrics=["vmaf"]).metrics["vmaf"] for make in makers]
    still = jaxvfi.evaluate(lambda a, b, t: a, [[frames[0]] * 3], metrics=["vmaf"]).metrics["vmaf"]
    assert still == pytest.approx(97.43, abs=0.01)  # What this model gives a perfect frame without motion.
    assert scores == pytest.approx([100, 57.76, 14.05], abs=0.05)  # As vmaf-torch 1.1.0 gives them.


@needs_vmaf
@pytest.mark.parametrize("size", [(32, 32), (33, 47)])
def test_vmaf_takes_small_and_odd_frames_and_refuses_smaller(size):
    frames = panning(*size, [0, 1, 2])
    assert 0 < jaxvfi.evaluate(lambda a, b, t: a, [frames], metrics=["vmaf"]).metrics["vmaf"] < 100
    with pytest.raises(jaxvfi.UserError, match="at least 32"):
        jaxvfi.evaluate(lambda a, b, t: a, [np.array(frames)[:, :31]], metrics=["vmaf"])
