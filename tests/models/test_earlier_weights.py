"""Weights that were stored before the models had switches."""

from pathlib import Path

import numpy as np
import pytest

import jaxvfi
from jaxvfi.images import read_image
from jaxvfi.models.eanet import EANet
from jaxvfi.models.fastrife import FastRife
from jaxvfi.models.registry import model_settings
from jaxvfi.models.rife import Rife
from jaxvfi.weights.migrations import migrated
from tests.pictures import panning

FIXTURES = Path(__file__).parents[1] / "fixtures"
FIRST_FIELDS = {
    EANet: {"edges", "attention", "refinement", "widths", "kernels", "canny_low", "canny_high"},
    FastRife: {"width", "kernel", "flow", "neighbours"},
    Rife: {"width", "kernel", "flow_widths", "flow_depth"},
}


@pytest.mark.parametrize(("name", "t"), [("eanet-v1", 0.4), ("fastrife-v1", 0.5)])
def test_they_give_the_frame_that_they_gave(name, t):
    """The EA-Net has two streams and no refinement, both of which are now built differently."""
    frame = jaxvfi.load(FIXTURES / f"{name}.safetensors")(*panning(32, 48, [0, 3]), t)
    np.testing.assert_allclose(frame.astype(int), read_image(FIXTURES / f"{name}.png"), atol=1)


@pytest.mark.parametrize("cls", FIRST_FIELDS)
def test_no_field_of_an_earlier_table_is_left_to_its_default(cls):
    today = model_settings(cls())
    assert migrated({name: today[name] for name in {"kind", *FIRST_FIELDS[cls]}}).keys() == today.keys()


def test_a_table_of_today_is_left_alone():
    today = model_settings(EANet(edges="two_stream", refinement=False, input_gains=False))
    assert migrated(today) == today
