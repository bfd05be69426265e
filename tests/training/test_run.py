"""Whole runs in this process: what they leave behind, and what they survive."""

import errno
import json
import shutil
from functools import cache

import filelock
import numpy as np
import orbax.checkpoint as ocp
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import jaxvfi
from jaxvfi.evaluation.metrics import psnr
from jaxvfi.images import read_image
from jaxvfi.reporting import SILENT
from jaxvfi.training import loop
from jaxvfi.training.losses.objective import check_losses
from jaxvfi.training.placement import Placement
from jaxvfi.training.run import open_data
from jaxvfi.training.stepper import Stepper
from jaxvfi.training.storage.directory import RunDirectory
from tests.training.runs import STEPS, assert_same_run, logged, train, write_clips

ONE_STEP = ("--minutes", 1e-9)


@pytest.fixture(scope="module", autouse=True)
def compile_once(unbroken):
    """Every run here has the same step, which would otherwise be traced again for each."""
    step = Placement.of(RunDirectory(unbroken).stored_config()).compile_step()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Placement, "compile_step", lambda self: step)
        patch.setattr("jaxvfi.training.run.code_digest", lambda config: RunDirectory(unbroken).read_code())
        patch.setattr("jaxvfi.training.run.check_losses", cache(check_losses))
        yield


@pytest.fixture(scope="module")
def paused_once(tmp_path_factory, tiny, compile_once):
    workdir = tmp_path_factory.mktemp("paused")
    for _ in range(2):
        assert train(tiny, workdir, *ONE_STEP) == 0
    return workdir


@pytest.fixture
def paused(paused_once, tmp_path):
    """A run with checkpoints of steps 1 and 2."""
    return shutil.copytree(paused_once, tmp_path / "run")


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_run_leaves_metrics_events_a_picture_and_weights_that_score_as_it_says(unbroken):
    start, *steps = map(json.loads, (unbroken / "metrics.jsonl").read_text().splitlines())
    assert (start["start_step"], start["devices"], start["precision"]) == (0, 1, "float32")
    assert [line["step"] for line in steps] == list(range(1, STEPS + 1))
    for line in steps:
        adversarial = line["frame_adversarial"] + line["edge_adversarial"]
        assert line["loss"] == pytest.approx(line["l1"] + line["warping"] + 0.001 * adversarial)
        assert 0 <= line["input_wait"] <= 1

    events = EventAccumulator(str(unbroken / "tensorboard"), {"images": 0}).Reload()
    assert [event.value for event in events.Scalars("loss")] == logged(unbroken, "loss")
    assert [event.step for event in events.Images("held_out")] == [8, STEPS]
    assert read_image(unbroken / "picture.png").std() > 20

    examples = open_data(RunDirectory(unbroken).stored_config(), SILENT).validation
    for model, score in ((unbroken, max(logged(unbroken, "val_psnr"))), ("blend", start["blend_psnr"])):
        model = jaxvfi.load(model)
        scores = [psnr(model(e.first, e.last, e.times[0]), e.targets[0]) for e in examples]
        assert np.mean(scores) == pytest.approx(score, abs=0.05)


def test_a_finished_run_is_reported_and_left_alone(tiny, unbroken, capsys):
    before = contents(unbroken)
    assert train(tiny, unbroken, "--log-every", 5) == 0
    assert f"{max(logged(unbroken, 'val_psnr')):.2f} dB" in capsys.readouterr().out
    assert train(tiny, unbroken, "--steps", 99) == 1
    assert f"steps was {STEPS} and is now 99" in capsys.readouterr().err
    assert contents(unbroken) == before


def test_a_run_resumes_exactly_even_if_its_data_has_moved(tiny, clips, paused, unbroken, tmp_path):
    assert train(tiny, paused, "--data", shutil.copytree(clips, tmp_path / "moved")) == 0
    assert logged(paused, "start_step") == [0, 1, 2]
    assert_same_run(paused, unbroken)


def test_other_data_is_refused(tiny, paused, tmp_path, capsys):
    assert train(tiny, paused, "--data", write_clips(tmp_path / "other", seed=9)) == 1
    assert "data.path was" in capsys.readouterr().err


def test_one_flipped_bit_sends_the_run_back_to_the_older_checkpoint(tiny, paused, unbroken, capsys):
    largest = max(contents(paused / "checkpoints" / "2").items(), key=lambda item: len(item[1]))
    path, damaged = largest[0], bytearray(largest[1])
    damaged[len(damaged) // 2] ^= 1
    path.write_bytes(damaged)
    with (paused / "metrics.jsonl").open("a") as file:
        file.write('{"step": 3, "lo')
    assert train(tiny, paused) == 0
    assert "damaged" in capsys.readouterr().err
    assert logged(paused, "start_step")[-1] == 1
    assert_same_run(paused, unbroken)


def test_a_run_with_no_sound_checkpoint_does_not_start_over(tiny, paused, capsys):
    for record in paused.glob("checkpoints/*/record.json"):
        record.write_text("")
    assert train(tiny, paused) == 1
    assert "every checkpoint is damaged" in capsys.readouterr().err


def test_a_full_disk_loses_nothing_older(tiny, paused, monkeypatch, capsys):
    def fill(self, path, arrays):
        path.mkdir()
        (path / "half").write_text("written")
        raise OSError(errno.ENOSPC, "No space left on device")

    before = contents(paused / "checkpoints")
    monkeypatch.setattr(ocp.Checkpointer, "save", fill)
    assert train(tiny, paused, *ONE_STEP) == 1
    assert "No space left" in capsys.readouterr().err
    assert contents(paused / "checkpoints") == before


@pytest.fixture
def queued(monkeypatch):
    """Steps are queued as on an accelerator."""
    monkeypatch.setattr("jaxvfi.training.stepper._WAITING_PLATFORMS", ())


def test_queued_steps_are_waited_for_only_where_they_are_used(tiny, unbroken, tmp_path, queued, monkeypatch):
    wait, waited = Stepper.wait, []
    monkeypatch.setattr(Stepper, "wait", lambda self: waited.append(int(self.state.step)) or wait(self))
    assert train(tiny, tmp_path, "--log-every", 5) == 0
    assert waited == logged(tmp_path, "step") == [1, 5, 8, 10, 12]
    assert logged(tmp_path, "loss") == [logged(unbroken, "loss")[step - 1] for step in waited]
    assert (tmp_path / "latest.safetensors").read_bytes() == (unbroken / "latest.safetensors").read_bytes()


@pytest.mark.parametrize("limit", [1, 4])
def test_queued_steps_stop_at_the_very_step_that_is_one_too_many(
    tiny, paused, queued, monkeypatch, capsys, limit
):
    put = Placement.put
    monkeypatch.setattr(Placement, "put", lambda self, batch: put(self, batch._replace(t=batch.t * np.nan)))
    assert train(tiny, paused, "--max-skipped", limit, "--log-every", 50) == 1
    assert f"Stopped at step {2 + limit}: the last {limit} updates" in capsys.readouterr().err


def test_repeated_non_finite_updates_stop_the_run(tiny, paused, monkeypatch, capsys):
    put = Placement.put
    monkeypatch.setattr(Placement, "put", lambda self, batch: put(self, batch._replace(t=batch.t * np.nan)))
    before = contents(paused / "checkpoints")
    assert train(tiny, paused, "--max-skipped", 3, "--save-every", 1) == 1
    assert "last 3 updates were not finite" in capsys.readouterr().err
    assert logged(paused, "skipped") == [0, 0, 1, 2, 3] and logged(paused, "loss")[-1] is None
    assert contents(paused / "checkpoints") == before


def test_the_best_checkpoint_is_kept_beside_the_newest_two(tiny, paused, monkeypatch):
    scores = iter([20, 31, 30, 29, 28])  # Blending, then steps 3, 6, 9 and 12.
    monkeypatch.setattr(loop, "held_out_psnr", lambda *_: next(scores))
    assert train(tiny, paused, "--validate-every", 3, "--save-every", 6) == 0
    assert RunDirectory(paused).checkpoints.steps() == [3, 6, 12]
    assert RunDirectory(paused).read_result().record.best_step == 3
    assert (paused / "weights.safetensors").read_bytes() != (paused / "latest.safetensors").read_bytes()


def test_two_runs_cannot_share_a_directory(tiny, paused, capsys):
    with filelock.FileLock(paused / ".lock"):
        assert train(tiny, paused) == 1
    assert "another run is using" in capsys.readouterr().err


def test_someone_elses_files_are_not_overwritten(tiny, tmp_path, capsys):
    (tmp_path / "config.toml").write_text("mine = true")
    assert train(tiny, tmp_path) == 1
    assert "not from a jaxvfi run" in capsys.readouterr().err
    assert contents(tmp_path) == {tmp_path / "config.toml": b"mine = true"}


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (("--data", "nowhere"), "nowhere"),
        (("--init", "nothing"), "nothing: no such model"),
        (("--init", "blend"), "blend: it has no weights"),
        (("--stage-frames", 1), "gives no stage_frames"),
        (("--widths", "4,4,4", "--crop", 34), "multiple of 4"),
    ],
)
def test_a_run_that_cannot_begin_says_why_and_leaves_nothing(tiny, tmp_path, capsys, words, message):
    assert train(tiny, tmp_path / "run", *words) == 1
    assert message in capsys.readouterr().err.splitlines()[-1]
    assert not (tmp_path / "run").exists()


def test_a_schedule_can_follow_the_clock(tiny, tmp_path):
    assert train(tiny, tmp_path, "--steps", 1000, "--schedule-minutes", 1e-9) == 0
    assert RunDirectory(tmp_path).read_result().record.best_step == 1


def test_fine_tuning_starts_from_the_very_same_model(clips, unbroken, tmp_path):
    assert train(["--init", unbroken, "--data", clips], tmp_path, "--steps", 0, "--crop", 32) == 0
    assert (tmp_path / "weights.safetensors").read_bytes() == (unbroken / "weights.safetensors").read_bytes()


def test_fine_tuning_that_does_harm_says_so_and_keeps_the_start(tiny, unbroken, tmp_path, capsys):
    assert train(tiny, tmp_path, "--init", unbroken, "--learning-rate", 0.5, "--steps", 3) == 0
    assert logged(tmp_path, "val_psnr") < logged(tmp_path, "start_psnr")
    output = capsys.readouterr().out
    assert "made the model worse" in output and "the best" not in output and "Use it" not in output
    assert (tmp_path / "weights.safetensors").read_bytes() == (unbroken / "weights.safetensors").read_bytes()


def test_an_unused_directory_goes_only_after_its_lock_is_closed(tmp_path, monkeypatch):
    """Windows refuses to delete an open file."""
    release, present = filelock.FileLock.release, []

    def spy(lock, *arguments, **options):
        if lock.is_locked:
            present.append((tmp_path / "run").exists())
        release(lock, *arguments, **options)

    monkeypatch.setattr(filelock.FileLock, "release", spy)
    with pytest.raises(jaxvfi.UserError), RunDirectory(tmp_path / "run").claimed():
        raise jaxvfi.UserError
    assert present == [True] and not (tmp_path / "run").exists()


def test_a_fine_tuning_run_resumes_without_its_source(tiny, unbroken, tmp_path):
    source = shutil.copy(unbroken / "weights.safetensors", tmp_path)
    assert train(tiny, tmp_path / "run", "--init", source, *ONE_STEP) == 0
    assert logged(tmp_path / "run", "start_psnr") == [max(logged(unbroken, "val_psnr"))]
    (tmp_path / "weights.safetensors").unlink()
    assert train(tiny, tmp_path / "run", "--init", source, *ONE_STEP) == 0
    assert logged(tmp_path / "run", "step") == [1, 2]


@pytest.mark.slow
def test_the_profiler_writes_a_trace(tiny, paused):
    assert train(tiny, paused, "--profile") == 0
    assert list((paused / "tensorboard").rglob("*.xplane.pb"))
