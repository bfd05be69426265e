import json
from pathlib import Path

import jax
import numpy as np
import pytest
import safetensors.numpy

from jaxvfi import UserError
from jaxvfi.weights.file import load_weights, save_weights

FIXTURES = Path(__file__).parents[1] / "fixtures"
WITHOUT_CHECKSUM = FIXTURES / "run-v1" / "weights.safetensors"


@pytest.mark.parametrize(
    ("header", "message"),
    [
        (None, "not a jaxvfi weights file"),
        ({"format_version": 99, "model": {"kind": "blend"}}, "newer jaxvfi"),
        ({"format_version": 1, "model": {"kind": "os.path"}}, "Unknown kind"),
        ({"format_version": 1, "model": {"kind": "blend"}}, "params/stray"),
    ],
)
def test_foreign_weights_are_refused(tmp_path, header, message):
    path = tmp_path / "weights.safetensors"
    safetensors.numpy.save_file(
        {"params/stray": np.zeros(2)}, path, header and {"jaxvfi": json.dumps(header)}
    )
    with pytest.raises(UserError, match=message):
        load_weights(path)


def test_half_precision_loads_as_float32(tmp_path):
    model, variables = load_weights(WITHOUT_CHECKSUM)
    halves = jax.tree.map(np.float16, variables)
    save_weights(tmp_path / "half.safetensors", model, halves)
    loaded = load_weights(tmp_path / "half.safetensors")[1]
    assert {array.dtype for array in jax.tree.leaves(loaded)} == {np.dtype(np.float32)}
    jax.tree.map(np.testing.assert_array_equal, loaded, halves)


def overwritten(source, path, damage):
    content = bytearray(source.read_bytes())
    start = len(content) - len(damage) - 64
    content[start : start + len(damage)] = damage
    path.write_bytes(content)
    return path


@pytest.mark.parametrize(
    "damage", [b"\xff" * 4096, np.random.default_rng(0).bytes(512)], ids=["ones", "noise"]
)
def test_damage_shows_without_a_checksum(tmp_path, damage):
    with pytest.raises(UserError, match=r"bad\.safetensors: it is damaged"):
        load_weights(overwritten(WITHOUT_CHECKSUM, tmp_path / "bad.safetensors", damage))


def test_the_checksum_shows_damage_that_leaves_plausible_numbers(tmp_path):
    path = tmp_path / "new.safetensors"
    save_weights(path, *load_weights(WITHOUT_CHECKSUM, check=False))
    load_weights(path, check=False)
    with pytest.raises(UserError, match="checksum"):
        load_weights(overwritten(path, path, bytes(512)))


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        ("swift-v1.safetensors", {"fine_depth": 1_000_000}, "fine_depth' must be from 0 to 4096"),
        ("swift-v1.safetensors", {"fine_depth": 4000}, "need the layer"),
        ("swift-v1.safetensors", {"reaches": [3, 10**9]}, "reaches' must be"),
        ("swift-v1.safetensors", {"flow": {"dis_descent_steps": 4000}}, "dis_descent_steps' must be"),
        (WITHOUT_CHECKSUM, {"widths": [1] * 100_000}, "16 entries"),
        (WITHOUT_CHECKSUM, {"widths": [1] * 16}, "too many levels"),
    ],
)
def test_absurd_settings_are_refused(tmp_path, source, changes, message):
    with safetensors.safe_open(FIXTURES / source, "numpy") as file:
        header = json.loads(file.metadata()["jaxvfi"])
    header["model"] |= changes
    arrays, path = safetensors.numpy.load_file(FIXTURES / source), tmp_path / "absurd.safetensors"
    safetensors.numpy.save_file(arrays, path, {"jaxvfi": json.dumps(header)})
    with pytest.raises(UserError, match=f"absurd.safetensors: .*{message}"):
        load_weights(path)
