import json
from pathlib import Path

import numpy as np
import pytest
import safetensors
import tomli_w

import jaxvfi
from jaxvfi.images import read_image
from jaxvfi.training.plan import plan_run
from jaxvfi.weights.file import load_weights
from tests.pictures import panning

FIXTURES = Path(__file__).parents[2] / "fixtures"


@pytest.mark.parametrize(
    "name",
    [
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("swift-v1", "swift-polish-v1")),
        "swift-overlays-v1",
    ],
)
def test_weights_of_earlier_designs_give_the_frame_that_they_gave(name):
    frame = jaxvfi.load(FIXTURES / f"{name}.safetensors")(*panning(32, 48, [0, 3]), 0.4)
    np.testing.assert_allclose(frame.astype(int), read_image(FIXTURES / f"{name}.png"), atol=1)


@pytest.mark.parametrize("name", ["swift-v1", "swift-overlays-v1"])
def test_the_stored_config_of_an_earlier_run_means_the_model_that_it_meant(name, tmp_path):
    weights = FIXTURES / f"{name}.safetensors"
    with safetensors.safe_open(weights, "numpy") as file:
        table = {"model": json.loads(file.metadata()["jaxvfi"])["model"]}
    header = (FIXTURES / "run-v1" / "config.toml").read_text().splitlines()[0]
    (tmp_path / "config.toml").write_text(f"{header}\n{tomli_w.dumps(table)}")
    model = plan_run(tmp_path / "config.toml", {"data": "clips"}).config.model
    assert model == load_weights(weights)[0] and not (model.splats or model.flow.match_reach)
