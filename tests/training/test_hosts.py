import os

import jax
import pytest

from jaxvfi.training.hosts import join_hosts


@pytest.mark.parametrize(
    ("environment", "devices"),
    [
        ("CUDA_VISIBLE_DEVICES=0 SLURM_LOCALID=3 SLURM_GPUS_PER_TASK=1", [0]),
        ("CUDA_VISIBLE_DEVICES=3 SLURM_LOCALID=3", [0]),
        ("CUDA_VISIBLE_DEVICES=2,3 SLURM_LOCALID=1 SLURM_GPUS_PER_TASK=a100:2", [0, 1]),
        ("ROCR_VISIBLE_DEVICES=0,1,2 SLURM_NTASKS=2 SLURM_STEP_NUM_NODES=2", [0, 1, 2]),
        # Where tasks share the GPUs, or the user has chosen, JAX is right.
        ("CUDA_VISIBLE_DEVICES=0,1,2,3 SLURM_NTASKS=8 SLURM_STEP_NUM_NODES=2 SLURM_GPUS_PER_TASK=1", None),
        ("CUDA_VISIBLE_DEVICES=0,1 SLURM_GPUS_PER_TASK=2 JAX_LOCAL_DEVICE_IDS=1", None),
        ("SLURM_LOCALID=3", None),
    ],
)
def test_a_slurm_task_takes_the_gpus_that_it_can_see(monkeypatch, environment, devices):
    options = {}
    monkeypatch.setattr(os, "environ", dict(word.split("=") for word in environment.split()))
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **given: options.update(given))
    join_hosts(None, None, None)
    assert options["local_device_ids"] == devices
