import jax
import numpy as np
import pytest

from jaxvfi import UserError
from jaxvfi.models.contract import initial_variables
from jaxvfi.models.registry import build_model
from jaxvfi.reporting import Reporter
from jaxvfi.training.plan import plan_run
from jaxvfi.training.storage.directory import RunDirectory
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


def test_a_run_at_its_sources_size_resumes_at_that_size(tmp_path):
    fields = {"data": "clips", "init": saved(tmp_path, SMALL_RIFE)}
    config = plan_run("fastrife_gf", fields, tmp_path).config
    RunDirectory(tmp_path).write_config(config)
    (tmp_path / "result.json").touch()
    assert plan_run("fastrife_gf", fields, tmp_path).config == config


def test_a_field_on_the_command_line_changes_the_loaded_model_and_the_rest_loads(tmp_path):
    source, notes = saved(tmp_path, SMALL_EANET), Notes()
    model = plan_run(None, {"data": "clips", "init": source, "edges": "concat"}, tmp_path).config.model
    assert (model.widths, model.edges) == ((8, 8), "concat")
    layer = starting_variables(model, source, 0, notes)["params"]["flow_net"]["down0a"]
    assert (layer["bias"] == 7).all() and abs(layer["kernel"]).max() < 1
    assert "Starting fresh: flow_net/down0a/kernel." in notes.text


def test_an_ablation_keeps_its_own_model_when_it_starts_from_a_sibling(tmp_path):
    source = saved(
        tmp_path, {"kind": "eanet", "widths": plan_run("eanet_aug").config.model.widths, "kernels": [3]}
    )
    assert plan_run("eanet_concat", {"init": source}, tmp_path).config.model.edges == "concat"


@pytest.mark.parametrize("config", [None, "rife4"])
def test_a_rife_4_model_keeps_its_version_under_a_recipe_for_fine_tuning(tmp_path, config):
    source = saved(tmp_path, {"kind": "rife4", "version": "4.6", "coarsening": 2})
    config = plan_run(config, {"data": "clips", "init": source}, tmp_path).config
    assert (config.model.version, config.data.crop % 64, "warping" in config.loss.weights) == (
        "4.6",
        0,
        False,
    )


@pytest.mark.parametrize(
    ("config", "settings"),
    [("eanet_aug", {"kind": "rife4", "version": "4.6"}), ("eanet_aug", SMALL_EANET), ("rife4", SMALL_EANET)],
)
def test_weights_that_do_not_suit_the_named_model_are_refused(tmp_path, config, settings):
    with pytest.raises(UserError, match=f"too few, that fit .* of {config}. .* leave out --config"):
        plan_run(config, {"data": "clips", "init": saved(tmp_path, settings)}, tmp_path)


def test_a_model_of_the_same_kind_keeps_its_design_though_only_part_of_it_loads(tmp_path):
    source = saved(tmp_path, SMALL_EANET)
    fields = {"data": "clips", "init": source, "widths": [8, 16], "kernels": [3]}
    assert plan_run("eanet_aug", fields, tmp_path).config.model.widths == (8, 16)
    (tmp_path / "own.toml").write_text(f"extends = 'eanet_aug'\ninit = '{source}'")
    assert plan_run(tmp_path / "own.toml", {"data": "clips"}, tmp_path).config.model.widths[0] == 32
