"""Runs in other processes, without PyAV: several devices, several hosts, signals and kills."""

import os
import random
import signal
import time

import pytest

from jaxvfi.training.storage.directory import RunDirectory
from tests.training.runs import STEPS, assert_same_run, finish, launch, logged, train, two_hosts, write_config

pytestmark = pytest.mark.slow


def on_one_device(arguments, workdir, *more):
    assert train(arguments, workdir, *more) == 0


def on_four_devices(arguments, workdir, *more):
    (output,) = finish(launch("train", *arguments, "--workdir", workdir, *more, "--shard-state", devices=4))
    assert "4 simulated" in output


def on_two_hosts(arguments, workdir, *more):
    first, second = finish(*two_hosts(*arguments, "--workdir", workdir, *more))
    assert "on 2 hosts" in first and "Held-out" not in second


ROUTES = {
    # Every setting hands its checkpoint to both of the others.
    "eanet": [1, 4, 2, 1, 2, 4, 1],
    "fastrife": [4, 2, 1],
}


@pytest.mark.parametrize("kind", ROUTES)
def test_a_run_handed_between_devices_and_hosts_has_the_losses_of_one_device(kind, clips, tmp_path):
    arguments = ["--config", write_config(tmp_path, kind), "--data", clips, "--validate-every", 5]
    alone, shared = tmp_path / "alone", tmp_path / "shared"
    on_one_device(arguments, alone)
    for leg, devices in enumerate(ROUTES[kind], 1):
        limit = 0 if leg == len(ROUTES[kind]) else 1e-9
        {1: on_one_device, 4: on_four_devices, 2: on_two_hosts}[devices](
            arguments, shared, "--minutes", limit
        )
    assert logged(shared, "devices") == ROUTES[kind]
    assert logged(shared, "step") == list(range(1, STEPS + 1))
    for name, tolerance in (("loss", 1e-4), ("val_psnr", 1e-3), ("gradient_norm", 1e-2)):
        assert logged(shared, name) == pytest.approx(logged(alone, name), rel=tolerance)


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.stdout.read()
        time.sleep(0.001)


def test_hosts_that_are_terminated_before_the_first_step_stop(tiny, tmp_path):
    hosts = two_hosts(*tiny, "--workdir", tmp_path / "run")
    wait_for((tmp_path / "run").exists, hosts[0])
    for host in hosts:
        host.terminate()
    finish(*hosts, status=-signal.SIGTERM)


def test_a_run_that_is_terminated_and_killed_ends_like_an_unbroken_one(tiny, unbroken, tmp_path):
    checkpoints, rng = RunDirectory(tmp_path).checkpoints, random.Random(0)

    def started():
        """A process that has saved at least once."""
        newest = max(checkpoints.steps(), default=0)
        process = launch("train", *tiny, "--workdir", tmp_path, "--save-every", 1)
        wait_for(lambda: max(checkpoints.steps(), default=0) > newest, process)
        return process

    process = started()
    process.terminate()
    assert "SIGTERM" in finish(process, status=128 + signal.SIGTERM)[0]
    assert checkpoints.steps()[-1] == logged(tmp_path, "step")[-1]

    process = started()
    # Unlike `Path.glob`, this walk passes over a checkpoint that is removed under it.
    wait_for(lambda: any("orbax-checkpoint-tmp" in folder for folder, *_ in os.walk(tmp_path)), process)
    process.kill()
    finish(process, status=-signal.SIGKILL)

    for _ in range(2):
        process = started()
        time.sleep(rng.uniform(0, 0.1))
        process.kill()
        finish(process, status=-signal.SIGKILL)

    assert train(tiny, tmp_path) == 0
    assert_same_run(tmp_path, unbroken)
    assert all(path.name.isdecimal() for path in (tmp_path / "checkpoints").iterdir())
