"""The longer Python examples of the docs, run as they are written."""

import re
from pathlib import Path

import cv2
import jax
import numpy as np
import pytest

import jaxvfi
from jaxvfi.flow.estimate import luma, one_way_flow
from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import MODEL_CLASSES, initial_variables
from tests.pictures import panning

DOCS = Path(__file__).parents[2] / "docs"


def run_example(page, containing, **names):
    blocks = re.findall(r"```python\n(.*?)```", (DOCS / page).read_text(encoding="utf-8"), re.DOTALL)
    names["__name__"] = __name__
    exec(next(block for block in blocks if containing in block), names)
    return names


def test_the_example_model_starts_as_a_cross_fade():
    module = run_example("models.md", "class Tiny")["Tiny"](width=2)
    assert MODEL_CLASSES.pop("tiny") is type(module)
    model = jaxvfi.Interpolator(module, initial_variables(module, jax.random.key(0)))
    black, grey = (np.full((8, 8, 3), level, np.uint8) for level in (0, 100))
    assert (model(black, grey, 0.25) == 25).all()


def test_the_flow_for_an_exported_program_is_the_packages():
    one_way = run_example("inspecting.md", "def one_way", cv2=cv2, np=np)["one_way"]
    frames = panning(96, 128, [0, 4])
    expected = one_way_flow(*map(luma, frames), FlowSettings("dis", min_shrink=2))
    np.testing.assert_allclose(one_way(*frames, (128, 96), 2, (64, 48)), expected, atol=1e-4)


@pytest.mark.slow
def test_the_python_page():
    names = run_example("python.md", "middle = model")
    assert names["three"].shape == (3, *names["middle"].shape)
    assert run_example("python.md", "model.inputs", **names)["prediction"].flow.shape == (1, 180, 320, 4)
