from pathlib import Path

import numpy as np
import pytest

import jaxvfi
from jaxvfi.images import read_image
from tests.pictures import panning

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("name", ["swift-v1", "swift-polish-v1", "swift-overlays-v1"])
def test_weights_of_earlier_designs_give_the_frame_that_they_gave(name):
    frame = jaxvfi.load(FIXTURES / f"{name}.safetensors")(*panning(32, 48, [0, 3]), 0.4)
    np.testing.assert_allclose(frame.astype(int), read_image(FIXTURES / f"{name}.png"), atol=1)
