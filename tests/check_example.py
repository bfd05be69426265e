"""Check what examples/run.sh has left in the current folder."""

import json
import runpy
from pathlib import Path

import numpy as np
import onnxruntime

import jaxvfi
from jaxvfi.video.reader import read_rgb

assert "site-packages" in jaxvfi.__file__
log = [json.loads(line) for line in Path("runs/my/metrics.jsonl").read_text().splitlines()]
assert [line["start_step"] > 0 for line in log if "start_step" in line] == [False, True]
assert log[-1]["gradients"] > 0 and log[-1]["step"] == 200

swift, mine = json.loads(Path("scores.json").read_text())
assert 0 < swift["lpips"] < 1 and "lpips" in mine["difference"] and mine["trained_on"] == 0

frames = [frame for _, frame in read_rgb(Path("my.mp4"))]
assert len(frames) >= 20
runpy.run_path("examples/my_model.py")
inputs = {"frame0": frames[0], "frame1": frames[-1], "t": np.array(0.25, np.float32)}
[frame] = onnxruntime.InferenceSession("my.onnx").run(None, inputs)
assert np.abs(frame.astype(int) - jaxvfi.load("runs/my")(**inputs)).max() <= 1
