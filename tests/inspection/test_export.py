import subprocess
import sys

import jax
import numpy as np
import pytest
from jax import export

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.inspection.standalone import describe_program, export_program
from jaxvfi.models.fastrife import FastRife
from jaxvfi.weights.file import save_weights
from tests.pictures import panning
from tests.variables import random_variables

FRAMES = panning(31, 47, [0, 4])

WITHOUT_THE_PACKAGE = """
import sys
sys.modules["jaxvfi"] = sys.modules["flax"] = None
import jax, numpy as np
program = jax.export.deserialize(bytearray(open("net.jax", "rb").read()))
np.save("result.npy", [program.call(*np.load("frames.npy"), np.float32(t)) for t in (0, 0.25, 0.75, 1)])
"""


@pytest.fixture(autouse=True)
def weights(small, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_weights(tmp_path / "run" / "weights.safetensors", small.module, small.variables)


def test_weights_come_back_exactly(small):
    assert main(["export", "--model", "run", "-o", "net.safetensors"]) == 0
    loaded = jaxvfi.load("net.safetensors")
    assert loaded.module == small.module.clone(dtype=loaded.module.dtype)
    jax.tree.map(np.testing.assert_array_equal, loaded.variables, small.variables)


def test_a_program_runs_without_the_package(small):
    assert main(["export", "--model", "run", "-o", "net.jax", "--size", "47x31"]) == 0
    np.save("frames.npy", FRAMES)
    subprocess.run([sys.executable, "-c", WITHOUT_THE_PACKAGE], check=True)
    assert np.abs(np.load("result.npy").astype(int) - small(*FRAMES, [0, 0.25, 0.75, 1])).max() <= 1


def test_a_program_takes_the_flow_that_its_model_needs():
    model = jaxvfi.load("dis")
    program = export.deserialize(export_program(model, 31, 47).serialize())
    frame = program.call(*FRAMES, np.float32(0.3), model.pair(*FRAMES).flow[0])
    assert np.abs(np.asarray(frame, int) - model(*FRAMES, 0.3)).max() <= 1


def test_a_midpoint_model_has_no_t_to_ignore():
    module = FastRife(width=1, neighbours=())
    model = jaxvfi.Interpolator(module, random_variables(module))
    description = describe_program(model, (31, 47))
    assert len(export_program(model, 31, 47).in_avals) == 3
    assert "frame0 uint8[31,47,3], frame1 uint8[31,47,3], flow float32[16,24,4]." in description


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("-o net.tflite", "end the name with"),
        ("-o net.safetensors --size 8x8", "only for a .jax"),
        ("-o net.jax --size big", "must look like"),
        ("-o net.jax --size 0x8", "cannot be 0x8"),
        ("-o net.jax --size 99999x99999", "over the limit"),
        ("-o run/weights.safetensors", "already exists"),
    ],
)
def test_bad_options_write_nothing(tmp_path, capsys, options, message):
    assert main(["export", "--model", "blend", *options.split()]) == 1
    assert message in capsys.readouterr().err
    assert [path.name for path in tmp_path.iterdir()] == ["run"]
