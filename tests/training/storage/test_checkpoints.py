"""Stored runs of each format must keep opening: add a folder for a new format, and change none."""

import json
import resource
import shutil
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxvfi
from jaxvfi.errors import UserError
from jaxvfi.images import read_image
from jaxvfi.reporting import SILENT
from jaxvfi.training.placement import Placement
from jaxvfi.training.storage.checkpoints import Checkpoints, Progress
from jaxvfi.training.storage.directory import RunDirectory
from tests.pictures import panning

STORED = Path(__file__).parents[2] / "fixtures" / "run-v1"


def test_a_stored_checkpoint_opens():
    directory = RunDirectory(STORED)
    record = directory.checkpoints.newest_sound(SILENT)
    state = directory.checkpoints.restore(record.step, Placement.of(directory.stored_config()).state)
    assert record.step == state.step == 12
    jax.tree.map(np.testing.assert_array_equal, state.generator.variables, jaxvfi.load(STORED).variables)
    assert all(array.any() for array in jax.tree.leaves(state.discriminators.statistics))


def test_stored_weights_give_the_stored_frame():
    frame = jaxvfi.load(STORED)(*panning(48, 64, [0, 4]), t=0.25)
    np.testing.assert_allclose(frame.astype(int), read_image(STORED / "expected.png"), atol=1)


def test_a_newer_format_is_refused_rather_than_taken_for_damage(tmp_path):
    record = shutil.copytree(STORED / "checkpoints", tmp_path / "copy") / "12" / "record.json"
    record.write_text(json.dumps({"format_version": 99}))
    with pytest.raises(UserError, match="format 99 needs a newer"):
        Checkpoints(tmp_path / "copy").newest_sound(SILENT)


def test_a_write_that_the_system_cuts_short_loses_nothing_older(tmp_path):
    checkpoints, state = (
        Checkpoints(tmp_path),
        {"x": jnp.asarray(np.random.default_rng(0).random(2**22, "f4"))},
    )
    checkpoints.save(state, Progress("data", step=1))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2**23, limits[1]))
    try:
        with pytest.raises(UserError, match="older ones are intact"):
            checkpoints.save(state, Progress("data", step=2))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoints.newest_sound(SILENT).step == 1
    assert [path.name for path in tmp_path.iterdir()] == ["1"]
