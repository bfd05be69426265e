import jax
import numpy as np
import pytest

from jaxvfi.models.contract import initial_variables
from jaxvfi.models.registry import build_model
from jaxvfi.reporting import Reporter
from jaxvfi.training.plan import plan_run
from jaxvfi.training.warm_start import starting_variables
from jaxvfi.weights.file import save_weights

SMALL_RIFE = {"kind": "rife", "width": 4, "flow_widths": [8, 8, 8], "flow_depth": 1}
SMALL_EANET = {"kind": "eanet", "widths": [8, 8], "kernels": [3]}


class Notes(Reporter):
    text = ""

    def say(self, message):
        self.text += message + "\n"


def saved(folder, settings):
    """A weights file in which every number is 7."""
    model = build_model(settings)
    shapes = jax.eval_shape(lambda: initial_variables(model, jax.random.key(0)))
    save_weights(
        folder / "source.safetensors", model, jax.tree.map(lambda s: np.full(s.shape, 7, s.dtype), shapes)
    )
    return str(folder / "source.safetensors")


def test_fastrife_takes_the_fusion_of_a_rife_run_at_its_size(tmp_path):
    source, notes = saved(tmp_path, SMALL_RIFE), Notes()
    model = plan_run("fastrife_gf", {"data": "clips", "init": source}, tmp_path).config.model
    assert (model.kind, model.width) == ("fastrife", 4)
    variables = starting_variables(model, source, 0, notes)
    assert all((array == 7).all() for array in jax.tree.leaves(variables))
    assert "Not used from" in notes.text and "Starting fresh" not in notes.text


def test_a_field_on_the_command_line_changes_the_loaded_model_and_the_rest_loads(tmp_path):
    source, notes = saved(tmp_path, SMALL_EANET), Notes()
    model = plan_run("eanet_aug", {"data": "clips", "init": source, "edges": "concat"}, tmp_path).config.model
    assert (model.widths, model.edges) == ((8, 8), "concat")
    layer = starting_variables(model, source, 0, notes)["params"]["flow_net"]["down0a"]
    assert (layer["bias"] == 7).all() and abs(layer["kernel"]).max() < 1
    assert "Starting fresh: flow_net/down0a/kernel." in notes.text


def test_an_ablation_keeps_its_own_model_when_it_starts_from_a_sibling(tmp_path):
    source = saved(
        tmp_path, {"kind": "eanet", "widths": plan_run("eanet_aug").config.model.widths, "kernels": [3]}
    )
    assert plan_run("eanet_concat", {"init": source}, tmp_path).config.model.edges == "concat"


@pytest.mark.parametrize("config", [None, "rife4", "eanet_aug"])
def test_a_rife_4_model_keeps_its_version_under_any_recipe(tmp_path, config):
    source = saved(tmp_path, {"kind": "rife4", "version": "4.6", "coarsening": 2})
    config = plan_run(config, {"data": "clips", "init": source}, tmp_path).config
    assert (config.model.version, config.data.crop % 64, config.loss.warping) == ("4.6", 0, 0)
