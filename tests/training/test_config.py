import tomllib
from pathlib import Path

import numpy as np
import pytest
from flax.traverse_util import flatten_dict

from jaxvfi.cli.main import main
from jaxvfi.errors import UserError
from jaxvfi.training.config import OptimizerConfig, build_config, config_table, differences
from jaxvfi.training.losses.registry import ADVERSARIAL, LOSSES
from jaxvfi.training.optimizers import learning_rate
from jaxvfi.training.plan import plan_run
from jaxvfi.training.recipes import SAMPLE, config_names, parse_fields

ABLATIONS = {
    "eanet_concat": {"model.edges"},
    "eanet_two_stream": {"model.edges"},
    "eanet_no_edge": {"model.edges"},
    "eanet_no_attention": {"model.attention"},
    "eanet_no_refinement": {"model.refinement"},
    "eanet_frame_disc": {"loss.edge_adversarial"},
    "eanet_edge_disc": {"loss.frame_adversarial"},
    "eanet_no_disc": {"loss.frame_adversarial", "loss.edge_adversarial"},
}


def plan(name, words=""):
    return plan_run(name, parse_fields(words.split()))


@pytest.mark.parametrize("name", [name for name in config_names() if name != "finetune"])
def test_every_config_has_a_recipe_and_a_shorter_demonstration(name):
    demo, full = plan(name), plan(name, "--data clips")
    assert (demo.config.data.path, str(demo.directory)) == (str(SAMPLE), f"runs/{name}-demo")
    assert (full.config.data.path, str(full.directory), full.notes) == ("clips", f"runs/{name}", ())
    assert demo.config.steps < full.config.steps
    assert f"steps = {demo.config.steps}" in " ".join(demo.notes)
    assert demo.config.data.crop % demo.config.model.size_multiple == 0


@pytest.mark.parametrize("words", ["", "--data clips"])
@pytest.mark.parametrize("name", ABLATIONS)
def test_an_ablation_changes_one_thing(name, words):
    assert set(differences(plan("eanet_aug", words).config, plan(name, words).config)) == ABLATIONS[name]


def test_fields_are_set_by_dotted_or_last_name():
    words = "--data a --val-data b --batch-size=4 --optimizer.learning_rate 3e-4"
    config = plan("eanet_aug", f"{words} --widths 4,8 --remat --flip false").config
    assert (config.data.path, config.data.val_path, config.batch_size) == ("a", "b", 4)
    assert (config.optimizer.learning_rate, config.model.widths) == (3e-4, (4, 8))
    assert config.run.remat and not config.augment.flip


def test_paths_and_numpy_values_are_accepted():
    fields = {"data": Path("a"), "learning_rate": np.float32(0.5), "steps": np.int64(3), "flip": np.False_}
    config = plan_run("eanet_aug", fields | {"widths": np.array([4, 8]), "scales": (np.float64(1),)}).config
    assert (
        config == plan("eanet_aug", "--data a --learning-rate .5 --steps 3 --flip false --widths 4,8").config
    )


def test_a_nested_field_leaves_its_neighbours_alone():
    before, after = plan("fastrife_lk").config, plan("fastrife_lk", "--flow.min-shrink 2").config
    assert set(differences(before, after)) == {"model.flow.min_shrink"}


def test_reduced_settings_apply_to_real_data_on_request():
    reduced = plan_run("eanet_aug", {"data": "clips"}, reduced=True)
    assert set(differences(plan("eanet_aug").config, reduced.config)) == {"data.path"}


@pytest.mark.parametrize(
    ("name", "words", "message"),
    [
        ("eanet_agu", "", "Did you mean 'eanet_aug'"),
        ("eanet_aug", "--batchsize 2", "Did you mean 'batch_size'"),
        ("eanet_aug", "--optimiser.warmup 0", "Did you mean 'optimizer.warmup'"),
        ("eanet_aug", "--edges konkat", "Did you mean 'concat'"),
        ("eanet_aug", "--steps many", "'steps' cannot be 'many'"),
        ("eanet_aug", "--steps", "'steps' cannot be True"),
        ("eanet_aug", "--steps -1", "'steps' must be"),
        ("eanet_aug", "--learning-rate nan", "'learning_rate' must be"),
        ("eanet_aug", "--accumulation 3", "does not divide"),
        ("eanet_aug", "--widths 4 8", "Unexpected '8'"),
        ("eanet_aug", "--data=", "--data is empty"),
        ("fastrife_gf", "--max-pixels 9", "could mean"),
        (None, "", "Give --config"),
    ],
)
def test_mistakes_are_named(name, words, message):
    with pytest.raises(UserError, match=message):
        plan(name, words)


def test_a_file_saved_on_windows_extends_its_neighbour(tmp_path):
    (tmp_path / "base.toml").write_text('extends = "eanet_aug"\nsteps = 7\n[data]\npath = "clips"\n')
    (tmp_path / "mine.TOML").write_bytes(
        b'\xef\xbb\xbfextends = "base.toml"\r\n\r\n[model]\r\nkind = "rife"\r\n'
    )
    config = plan(tmp_path / "mine.TOML").config
    assert (config.steps, config.model.kind, config.data.path) == (7, "rife", "clips")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('extends = "mine.toml"', "extends itself"),
        ("steps = ", "not a readable TOML"),
        ('model = "eanet"', "must be a table"),
        ('[model]\nkind = "eanet"', "needs --data"),
        ('extends = "eanet_aug"\n[los]\nl1 = 1', "Did you mean 'loss'"),
    ],
)
def test_bad_files_are_refused(tmp_path, text, message):
    (tmp_path / "mine.toml").write_text(text)
    with pytest.raises(UserError, match=message):
        plan(tmp_path / "mine.toml")


def test_the_printed_config_reads_back(capsys):
    assert main(["train", "--config", "fastrife_lk", "--print-config"]) == 0
    assert build_config(tomllib.loads(capsys.readouterr().out)) == plan("fastrife_lk").config


def test_help_gives_every_field_with_the_recipes_value_and_a_meaning(capsys):
    assert main(["train", "--help", "--config", "fastrife_lk"]) == 0
    entries = capsys.readouterr().out.partition("fields, with")[2].split("\n  --")[1:]
    listed = {name: " ".join(rest) for name, *rest in map(str.split, entries)}
    fields = flatten_dict(config_table(plan("fastrife_lk").config), sep=".").keys()
    assert listed.keys() == fields | {f"loss.{name}" for name in (*LOSSES, *ADVERSARIAL)}
    assert listed["model.flow.method"].startswith('"lucas_kanade" One of farneback, lucas_kanade, dis.')
    assert listed["steps"] == f"{plan('fastrife_lk', '--data clips').config.steps} The length of the run."
    assert [name for name, text in listed.items() if text[-1] != "." and not name.startswith("model.")] == []


def rates(config, steps):
    return [learning_rate(config, step / steps, (step + 1) / steps) for step in range(steps)]


@pytest.mark.parametrize("steps", [10, 1000])
def test_the_papers_schedule_drops_after_a_fifth_of_any_run(steps):
    config = plan("eanet_aug", "--data clips").config.optimizer
    assert rates(config, steps) == pytest.approx([1e-4] * (steps // 5) + [1e-5] * (steps - steps // 5))


def test_warm_up_and_decay():
    cosine = rates(OptimizerConfig(learning_rate=1, warmup=0.2), 10)
    assert (
        cosine[:3] == pytest.approx([0.5, 1, 1]) and cosine[6] == pytest.approx(0.5) and 0 < cosine[9] < 0.05
    )
    assert rates(OptimizerConfig(learning_rate=1, schedule="linear", decay_at=0.5), 4) == [1, 1, 1, 0.5]
    assert rates(OptimizerConfig(learning_rate=1, schedule="constant"), 3) == [1, 1, 1]
