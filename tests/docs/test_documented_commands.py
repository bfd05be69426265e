"""Every jaxvfi command in the README and the docs, on small stand-ins for the files that it names.

Training takes too long for that, so `train` and `compare` stop once their data is ready, and `scale` once its
config is. tests/training runs all three to the end.
"""

import re
import shlex
import shutil
import subprocess
from pathlib import Path

import jax
import numpy as np
import pytest

from jaxvfi.cli.main import main
from jaxvfi.images import write_image
from jaxvfi.models.contract import initial_variables, variable_shapes
from jaxvfi.models.eanet import EANet
from jaxvfi.models.fastrife import FastRife
from jaxvfi.models.rife import Rife
from jaxvfi.models.rife4 import Rife4
from jaxvfi.weights.file import save_weights
from tests.pictures import panning

ROOT = Path(__file__).parents[2]
COMMAND = re.compile(r"^(?:uv run )?(?:jaxvfi|python (train|eval)\.py) (.*)", re.MULTILINE)
COMMANDS = {
    f"{script} {rest}".strip()
    for page in [ROOT / "README.md", *(ROOT / "docs").glob("*.md")]
    for block in page.read_text(encoding="utf-8").split("```")[1::2]
    for script, rest in COMMAND.findall(block.replace("\\\n", " "))
}
STAND_INS = {
    # A download, an archive of the authors', and a time beyond the stand-in's end.
    **{"rife-4.26": "runs/rife", "RIFEv4.26_0921.zip": "runs/rife", "1:30": "0.1"},
    **dict.fromkeys(["PATH", "CLIPS", "adobe240", "vimeo_triplet", "vimeo_triplet/"], "clips"),
    **dict.fromkeys(["VALIDATION_CLIPS", "ucf101_interp_ours", "other.mp4"], "ucf101"),
    **{
        "long.mp4": "in.mp4",
        "swift.pack": "packed.pack",
        "clips.pack": "packed.pack",
    },
}
# A run starts only from weights that suit its config.
STARTS = STAND_INS | {"rife-4.26": "runs/rife4", "runs/rife": "runs/rife3"}
BRIEFLY = ["--steps", "1", "--batch-size", "1", "--val-examples", "1", "--workdir", "new"]


class Ready(Exception):
    pass


def stop(*arguments):
    raise Ready


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("documented")
    frames = panning(48, 64, range(0, 48, 2))
    for index, frame in enumerate(frames):
        write_image(folder / "frames" / f"{index}.png", frame)
    for name, frame in zip(("a", "truth", "b"), frames, strict=False):
        write_image(folder / f"{name}.png", frame)
    subprocess.run(
        shlex.split("ffmpeg -v error -i frames/%d.png -pix_fmt yuv420p in.mp4"), cwd=folder, check=True
    )
    (folder / "videos").mkdir()
    shutil.copy(folder / "in.mp4", folder / "videos")
    for name in ("my_videos", "clips", "clips_240fps", "ucf101", "middlebury"):
        shutil.copytree(folder / "frames", folder / name / "clip")
    model = EANet(widths=(2, 2), kernels=(3,))
    variables = initial_variables(model, jax.random.key(0))
    for name in ("swift", "eanet_aug", "rife"):
        save_weights(folder / "runs" / name / "weights.safetensors", model, variables)
    for name, model in {
        "gf": FastRife(),
        "rife3": Rife(width=2, flow_depth=0),
        "rife4": Rife4(version="4.6"),
    }.items():
        zeros = jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), variable_shapes(model))
        save_weights(folder / "runs" / name / "weights.safetensors", model, zeros)
    assert main(["pack", "--data", str(folder / "clips"), "-o", str(folder / "packed.pack")]) == 0
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_documented_command_works(command, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    words = shlex.split(command, comments=True)
    if "--import" in words or words[-1].endswith(".onnx"):
        pytest.skip("examples/run.sh runs these, in an environment with the onnx extra")
    if words[0] == "pack" or "--help" in words:
        assert main(words) == 0
    elif words[0] in ("train", "compare", "scale"):
        monkeypatch.setattr("jaxvfi.training.run.Loop", stop)
        monkeypatch.setattr("jaxvfi.experiments.scaling.sweep", stop)
        monkeypatch.setattr("jaxvfi.experiments.loading_speed._examples_per_second", stop)
        with pytest.raises(Ready):
            main([STARTS.get(word, word) for word in words] + BRIEFLY)
    else:
        assert main([STAND_INS.get(word, word) for word in words]) == 0
    if "-o" in words:
        assert Path(words[words.index("-o") + 1].replace("%04d", "0000")).exists()
