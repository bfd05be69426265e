"""`jaxvfi scale` and `jaxvfi compare`."""

import json

import pytest

from jaxvfi.cli.main import main
from jaxvfi.experiments.comparison import Outcome
from jaxvfi.experiments.comparison_report import comparison_table
from jaxvfi.experiments.scaling import Measurement
from jaxvfi.experiments.scaling_report import scaling_table
from jaxvfi.images import read_image
from tests.training.runs import STEPS, finish, launch, logged

CHEAP = ("--frame-adversarial", 0, "--edge-adversarial", 0, "--edges", "none", "--warping", 0)


@pytest.mark.slow
def test_scale_measures_each_setting_and_labels_simulated_devices(tiny, tmp_path):
    sweep = ("--simulate", 3, "--batch-sizes", 4, "--precisions", "float32", "--timed-steps", 2)
    (output,) = finish(launch("scale", *tiny, *CHEAP, *sweep, "-o", tmp_path))
    one, two = json.loads((tmp_path / "scale.json").read_text())
    assert (one["devices"], one["simulated"], one["efficiency"]) == (1, False, 1)
    assert (two["devices"], two["simulated"]) == (2, True)
    assert two["efficiency"] == pytest.approx(two["examples_per_second"] / one["examples_per_second"] / 2)
    assert 0 < two["memory_bytes"] < one["memory_bytes"]
    assert "2 cpu (simulated)" in output and "on 3 devices: they do not divide" in output
    assert read_image(tmp_path / "scale.png").std() > 0


def test_scale_refuses_devices_that_are_not_there(tiny, tmp_path, capsys):
    assert main(["scale", *map(str, tiny), "--devices", "999", "-o", str(tmp_path)]) == 1
    assert "Cannot measure 999 devices" in capsys.readouterr().err


def test_the_loader_is_timed_alone(tiny, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("jaxvfi.experiments.loading_speed._SECONDS", 0.05)
    assert main(["scale", *map(str, tiny), "--input-only", "2", "1", "--json", str(tmp_path / "a.json")]) == 0
    one, two = json.loads((tmp_path / "a.json").read_text())
    assert (one["threads"], two["threads"]) == (1, 2)
    assert f"{two['examples_per_second'] / one['examples_per_second']:.2f}" in capsys.readouterr().out


def test_a_setting_that_does_not_fit_says_so():
    assert "out of memory" in scaling_table([Measurement(1, "gpu", False, 4096, "float32", "float32")])


@pytest.mark.slow
def test_compare_resumes_and_tabulates(tiny, clips, unbroken, tmp_path, capsys):
    frozen = tmp_path / "frozen.toml"
    frozen.write_text(f"extends = '{tiny[1]}'\noptimizer.learning_rate = 0")
    words = ["compare", "--configs", tiny[1], frozen, "--data", clips, "--seeds", 2, "--test-data", clips]
    words = [*map(str, words), "--workdir", str(tmp_path)]
    assert main([*words, "--minutes", "1e-9"]) == 0
    assert not (tmp_path / "comparison.json").exists()
    assert main(words) == 0
    first, second, still, blend = json.loads((tmp_path / "comparison.json").read_text())
    assert logged(tmp_path / "tiny_eanet-seed0", "loss") == logged(unbroken, "loss")
    assert (second["seed"], second["steps"]) == (1, STEPS) and first["psnr"] != second["psnr"]
    assert still["psnr"] == pytest.approx(blend["psnr"], abs=0.05) and len(blend["psnr"]) == 2
    assert "±" in capsys.readouterr().out


def test_compare_refuses_unequal_budgets(tiny, tmp_path, capsys):
    longer = tmp_path / "longer.toml"
    longer.write_text(f"extends = '{tiny[1]}'\nsteps = 99")
    assert main(["compare", "--configs", *map(str, [tiny[1], longer, *tiny[2:], "--workdir", tmp_path])]) == 1
    assert "The budgets differ: steps" in capsys.readouterr().err


def test_only_differences_beyond_the_noise_are_starred():
    scores = {"eanet_aug": [29.9, 30.0, 30.1], "eanet_concat": [30.45], "eanet_no_edge": [29.45]}
    outcomes = [Outcome(name, 0, 1, "run", {"val": psnr}) for name in scores for psnr in scores[name]]
    table = comparison_table(outcomes)
    # With two degrees of freedom, the limit is 4.303 x 0.1 x sqrt(1 + 1/3) = 0.497.
    assert "30.00 ± 0.10" in table and "(+0.45) " in table and "(-0.55)*" in table
    assert "33.41" in next(line for line in table.splitlines() if line.startswith("eanet_no_edge"))
