"""The shapes that ops and models state are the shapes that they meet."""

import subprocess
import sys
from pathlib import Path

import pytest

# In a process of its own, since the checks are put in when a module is first imported.
SCRIPT = """
import jax, jaxtyping, pytest
jaxtyping.install_import_hook(["jaxvfi.ops", "jaxvfi.models"], "beartype.beartype")
from jaxvfi.models.contract import blank_inputs
from jaxvfi.ops.warp import warp
from tests.models.small import MODELS

with pytest.raises(jaxtyping.TypeCheckError):
    warp(jax.numpy.zeros((2, 4, 4, 3)), jax.numpy.zeros((1, 4, 4, 2)))
for model in MODELS.values():
    jax.eval_shape(lambda: model.init(jax.random.key(0), *blank_inputs(model, (64, 96)), train=True))
"""


@pytest.mark.slow
def test_every_model_traces_with_its_annotations_checked():
    command, root = [sys.executable, "-c", SCRIPT], Path(__file__).parents[2]
    result = subprocess.run(command, cwd=root, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
