"""The demonstration gains 1.35 dB and 1.14 dB over blending. Each test fails if half of that is lost."""

import json

import pytest

import jaxvfi
from jaxvfi.cli.main import main

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def demonstration(tmp_path_factory):
    workdir = tmp_path_factory.mktemp("demonstration")
    assert main(["train", "--config", "eanet_aug", "--workdir", str(workdir)]) == 0
    return workdir


def test_it_beats_blending_on_its_held_out_frames(demonstration):
    lines = [json.loads(line) for line in (demonstration / "metrics.jsonl").read_text().splitlines()]
    assert lines[-1]["val_psnr"] > lines[0]["blend_psnr"] + 0.8
    assert (demonstration / "picture.png").exists()


def test_it_beats_blending_on_middlebury(shared_data, demonstration):
    blending = 28.0
    assert jaxvfi.evaluate(jaxvfi.load(demonstration), shared_data / "middlebury").psnr > blending + 0.7
