"""They need the `onnx` extra, which has its own environment in CI."""

import itertools

import numpy as np
import pytest

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.inspection import onnx_export
from jaxvfi.models.registry import build_model
from jaxvfi.training.recipes import SAMPLE
from jaxvfi.video.reader import read_rgb
from jaxvfi.weights.file import save_weights
from tests.variables import random_variables

onnxruntime = pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
pytestmark = pytest.mark.slow

SMALL = {
    "eanet": {"widths": [4, 8], "kernels": [3]},
    "fastrife": {"width": 2, "neighbours": []},
    "rife": {"width": 2, "flow_depth": 0},
    "rife4": {"version": "4.26"},
}


@pytest.mark.parametrize("name", ["swift", "dis", "fastrife", "eanet", "rife", "rife4"])
def test_onnx_runtime_matches_within_one_level_on_real_frames(name, tmp_path):
    source, path = name, str(tmp_path / "model.onnx")
    if name in SMALL:
        module, source = build_model({"kind": name, **SMALL[name]}), tmp_path / "model.safetensors"
        save_weights(source, module, random_variables(module))
    model = jaxvfi.load(source, precision="highest")  # As the export does, so that it compiles once.
    sizes = [(75, 109), (128, 64)] if name == "eanet" else [(75, 109)]
    assert (
        main(["export", "--model", str(source), "-o", path, *["--size", "109x75"] * (len(sizes) == 1)]) == 0
    )

    session = onnxruntime.InferenceSession(path)
    wholes = [frame for _, frame in itertools.islice(read_rgb(SAMPLE), 8, 13, 4)]
    for (height, width), t in itertools.product(
        sizes, [0.5] if model.module.midpoint_only else [0, 0.2, 0.7]
    ):
        frame0, frame1 = (frame[80:, 170:][:height, :width].copy() for frame in wholes)
        pair = model.pair(frame0, frame1)
        values = {"frame0": frame0, "frame1": frame1, "t": np.array(t, np.float32)}
        values |= {} if pair.flow is None else {"flow": pair.flow[0]}
        [frame] = session.run(["frame"], {each.name: values[each.name] for each in session.get_inputs()})
        assert np.abs(frame.astype(int) - pair.at(t)).max() <= 1


def test_a_graph_that_gives_other_frames_is_never_written(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(onnx_export, "whole_function", lambda model: lambda a, b, t: (a * t).astype(a.dtype))
    assert main(["export", "--model", "blend", "-o", str(tmp_path / "model.onnx"), "--size", "32x32"]) == 1
    assert "graph is wrong" in capsys.readouterr().err and not list(tmp_path.iterdir())
