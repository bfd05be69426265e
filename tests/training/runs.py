"""Miniature runs of the real trainer, in this process or in others."""

import os
import socket
import subprocess
import sys

from jaxvfi.cli.main import main
from jaxvfi.images import write_image
from jaxvfi.training.storage.logs import read_metrics
from tests.pictures import panning

STEPS = 12

TINY = {
    "eanet": """
        extends = "eanet_aug"
        model = {widths = [4, 4], kernels = [3]}
        discriminator.features = 2
    """,
    "fastrife": """
        extends = "fastrife_gf"
        model = {width = 2, neighbours = []}
    """,
}
_COMMON = f"""
    steps = {STEPS}
    batch_size = 4
    data = {{crop = 32, val_examples = 2}}
    optimizer.learning_rate = 1e-3
    run = {{log_every = 1, validate_every = 8}}
"""

# A stand-in for `train.py` on a machine that has no PyAV.
_LIGHT_MAIN = """
import sys
sys.modules.update(av=None)
from jaxvfi.cli.main import main
sys.exit(main(sys.argv[1:]))
"""


def write_clips(folder, seed=0):
    for clip in range(3):
        for index, frame in enumerate(panning(48, 64, range(8), seed + clip)):
            write_image(folder / f"clip{clip}" / f"{index}.png", frame)
    return folder


def write_config(folder, kind):
    path = folder / f"tiny_{kind}.toml"
    path.write_text(TINY[kind] + _COMMON)
    return path


def train(arguments, workdir, *more):
    return main(["train", *map(str, [*arguments, "--workdir", workdir, *more])])


def launch(*words, devices=1):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices)}
    command = [sys.executable, "-c", _LIGHT_MAIN, *map(str, words)]
    return subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


def two_hosts(*words):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        cluster = ("--coordinator", f"127.0.0.1:{probe.getsockname()[1]}", "--hosts", 2)
    return [launch("train", *words, *cluster, "--host-index", index) for index in range(2)]


def finish(*processes, status=0):
    try:
        outputs = [process.communicate(timeout=600)[0] for process in processes]
    finally:
        for process in processes:
            process.kill()
    assert [process.returncode for process in processes] == [status] * len(processes), outputs
    return outputs


def logged(workdir, name):
    """That value from each line of metrics.jsonl that has it."""
    return [line[name] for line in read_metrics(workdir / "metrics.jsonl") if name in line]


def assert_same_run(workdir, other):
    assert logged(workdir, "step") == logged(other, "step")
    assert logged(workdir, "loss") == logged(other, "loss")
    for name in ("weights.safetensors", "latest.safetensors"):
        assert (workdir / name).read_bytes() == (other / name).read_bytes()
