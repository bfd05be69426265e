"""A researcher's own model, loss and data, from Python and through `--import`."""

import json
import shutil
import sys

import jax
import numpy as np
import pytest
from flax import linen as nn

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.models.contract import MODEL_CLASSES, initial_variables
from tests.data.making import Log, pan
from tests.training import own
from tests.training.runs import assert_same_run, logged

FIELDS = {
    "steps": np.int64(4),
    "batch_size": 2,
    "crop": 16,
    "learning_rate": np.float32(0.03),
    "log_every": 1,
}
TRIPLETS = [
    (first, target, last, 1 / 3) for first, target, _, last in (pan(4, n, (32, 40)) for n in range(12))
]


def train(workdir, **changes):
    options = {"model": own.Mixer(), "losses": {"mine": (0.5, own.squared)}, **FIELDS}
    return jaxvfi.train(workdir=workdir, **options | changes)


@pytest.fixture(scope="module")
def result(tmp_path_factory, clips):
    return train(tmp_path_factory.mktemp("own"), data=clips)


def test_python_objects_train_and_come_back_as_a_ready_model(result):
    loss, l1, mine = (np.array(logged(result.directory, name)) for name in ("loss", "l1", "mine"))
    np.testing.assert_allclose(loss, l1 + 0.5 * mine, rtol=1e-5)
    assert result.model.module == own.Mixer() and "Finished after 4 steps" in str(result)
    assert result.model(*[np.stack([TRIPLETS[0][n]] * 2) for n in (0, 2)], [0.2, 0.7]).shape == (2, 32, 40, 3)


def test_a_run_with_dropout_resumes_exactly(result, clips, tmp_path):
    assert train(tmp_path, data=clips, minutes=1e-9).stopped_by == "time limit"
    assert not train(tmp_path, data=clips).stopped_by
    assert_same_run(tmp_path, result.directory)


def test_a_finished_run_is_not_the_result_of_edited_code(result, clips, monkeypatch):
    def renamed(made, true):
        return jax.numpy.square(made.frame - true.frame).mean()

    assert train(result.directory, data=clips, losses={"mine": (0.5, renamed)}).record == result.record
    with pytest.raises(jaxvfi.UserError, match="code of the model or its losses differs"):
        train(result.directory, data=clips, losses={"mine": (0.5, lambda *both: 2 * renamed(*both))})
    monkeypatch.setattr(own, "GAIN", 0.5)
    with pytest.raises(jaxvfi.UserError, match="code of the model or its losses differs"):
        train(result.directory, data=clips)


def test_a_fine_tune_on_a_list_says_whether_it_beat_its_start_on_whole_frames(tmp_path):
    variables, log = initial_variables(own.Mixer(), jax.random.key(3)), Log()
    options = {"data": TRIPLETS[:9], "val_data": TRIPLETS[9:], "variables": variables, "val_crop": 8}
    tuned = train(tmp_path, **options)
    start, end = (
        jaxvfi.evaluate(m, TRIPLETS[9:]) for m in (jaxvfi.Interpolator(own.Mixer(), variables), tuned.model)
    )
    gain, expected = tuned.gain, end.difference(start)["psnr"]
    assert (gain.start, gain.change, gain.standard_error) == pytest.approx(
        (start.psnr, expected.mean, expected.standard_error), abs=1e-4
    )
    assert "On whole held-out frames (3) the trained weights are better" in str(tuned)
    assert train(tmp_path, **options, reporter=log).gain == gain and "Training '" not in log.text
    with pytest.raises(jaxvfi.UserError, match="the data has changed"):
        train(tmp_path, **options | {"data": TRIPLETS[8::-1]})
    with pytest.raises(jaxvfi.UserError, match="init was"):
        train(tmp_path, **options | {"variables": jax.tree.map(np.negative, variables)})


def test_eval_says_which_frames_a_run_trained_on(result, clips, tmp_path, capsys):
    copy = shutil.copytree(clips, tmp_path / "copy")
    (copy / "clip0").rename(copy / "renamed")
    assert main(["eval", "--model", str(result.directory), "--data", str(copy), "--every", "3"]) == 0
    assert "trained on the footage of 4 of these 6 frames" in capsys.readouterr().out
    train(tmp_path / "child", data=TRIPLETS, init=result.directory, steps=0)
    assert jaxvfi.evaluate(tmp_path / "child/weights.safetensors", copy, every=3).trained_on == 4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model": own.Mixer}, "must be an instance"),
        ({"model": own.Mixer(activation=nn.gelu)}, "'model.activation' cannot be saved"),
        ({"variables": {"params": {"stem": {"kernel": np.zeros((3, 5))}}}}, "variables: "),
        ({"losses": {"l1": own.squared}}, "cannot be called 'l1'"),
        ({"losses": {"mine": lambda prediction, truth: prediction.frame}}, "must give one number"),
        ({"data": iter(TRIPLETS)}, "has a length"),
        ({"data": [[frame.T for frame in TRIPLETS[0][:3]]]}, r"shape \(height, width, 3\)"),
        ({"data": [[1.0 * frame for frame in TRIPLETS[0][:3]]]}, "floats from 0 to 1"),
    ],
)
def test_mistakes_are_named(tmp_path, changes, message):
    with pytest.raises(jaxvfi.UserError, match=message):
        train(tmp_path / "run", **{"data": TRIPLETS} | changes)
    assert not (tmp_path / "run").exists()


def test_only_import_makes_a_users_model_and_metric_known(result, clips, tmp_path, monkeypatch, capsys):
    monkeypatch.delitem(MODEL_CLASSES, "Mixer")
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.chdir(tmp_path)
    # Neither name may decide what is imported: one is the model's kind, and the other a standard module's.
    for name in ("Mixer.py", "random.py"):
        with shutil.copy(own.__file__, tmp_path / name).open("a") as file:
            file.write("jaxvfi.register_metric('when')(lambda frame, truth: truth.t)\n")
    words = ["eval", "--model", str(result.directory), "--data", str(clips), "--json", "scores.json"]
    assert main(words) == 1 and "add --import FILE" in capsys.readouterr().err
    assert main([*words, "--import", "random.py", "--metrics", "when"]) == 0
    assert json.loads((tmp_path / "scores.json").read_text())[0]["when"] == 0.5
    for missing in ("absent.py", "absent"):
        assert main(["cache", "--import", missing]) == 1 and f"{missing}: no such" in capsys.readouterr().err
