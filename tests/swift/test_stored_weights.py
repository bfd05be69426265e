from pathlib import Path

import numpy as np

import jaxvfi
from jaxvfi.images import read_image
from tests.pictures import panning

STORED = Path(__file__).parents[1] / "fixtures" / "swift-v1.safetensors"


def test_weights_from_before_the_polish_give_the_frame_that_they_gave():
    frame = jaxvfi.load(STORED)(*panning(32, 48, [0, 3]), 0.4)
    np.testing.assert_allclose(frame.astype(int), read_image(STORED.with_suffix(".png")), atol=1)
