"""A training directory in a bucket. Clients read its address at start-up, so runs are new processes."""

import json

import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from tests.training import own
from tests.training.runs import finish, launch, logged, train, two_hosts

pytest.importorskip("gcp_storage_emulator")
from tests.training.storage.bucket import emulated

pytestmark = pytest.mark.slow

CONFIG = """
steps = 8
batch_size = 2
model.kind = "Mixer"
data.crop = 16
loss.squared = 1
run = {log_every = 1, save_every = 2}
"""


def test_two_hosts_begin_in_a_bucket_and_one_finishes(clips, tmp_path, monkeypatch):
    (tmp_path / "own.toml").write_text(CONFIG)
    words = ["--import", own.__file__, "--config", tmp_path / "own.toml", "--data", clips]
    assert train(words[2:], tmp_path / "local") == 0
    with emulated("bucket") as (storage, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        finish(*two_hosts(*words, "--workdir", "gs://bucket/run", "--minutes", 1e-9))
        (output,) = finish(launch("train", *words, "--workdir", "gs://bucket/run"))
        assert "Resuming from step 5" in output and "Use it with: --model gs://bucket/run" in output
        scoring = ["--model", "gs://bucket/run", "--data", clips, "--json", tmp_path / "scores.json"]
        finish(launch("eval", *words[:2], *scoring))
        assert json.loads((tmp_path / "scores.json").read_text())[0]["trained_on"] == 2

    # Copied to a disk, it is an ordinary run.
    for name in (entry["name"] for entry in storage.get_file_list("bucket")[0]):
        if not name.endswith("/"):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_bytes(storage.get_file("bucket", name))
    run = tmp_path / "run"
    assert logged(run, "hosts") == [2, 1]
    assert logged(run, "loss") == pytest.approx(logged(tmp_path / "local", "loss"), rel=1e-4)
    assert {path.name for path in (run / "checkpoints").iterdir()} == {"6", "8"}
    events = EventAccumulator(str(run / "tensorboard")).Reload()
    assert [event.value for event in events.Scalars("loss")] == logged(run, "loss")
    (run / "result.json").unlink()
    assert train(words[2:], run) == 0 and logged(run, "start_step") == [0, 5, 8]


def test_a_missing_bucket_is_named_before_any_work(tiny, monkeypatch):
    with emulated("bucket") as (_, variables):
        for name, value in variables.items():
            monkeypatch.setenv(name, value)
        (output,) = finish(launch("train", *tiny, "--workdir", "gs://absent/run"), status=1)
    assert output.splitlines()[-1].startswith("error: gs://absent/run") and "Validating" not in output
