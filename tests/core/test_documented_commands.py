"""Every jaxvfi command in the README and the docs, on small stand-ins for the files that it names.

Training takes too long for that, so `train` goes as far as resolving its config, and `scale` and `compare` as
far as their arguments. tests/training runs all three to the end.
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
from jaxvfi.models.contract import initial_variables
from jaxvfi.models.eanet import EANet
from jaxvfi.models.fastrife import FastRife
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
# A download, an archive of the authors', and a time beyond the stand-in's end.
STAND_INS = {"rife-4.26": "runs/rife", "RIFEv4.26_0921.zip": "runs/rife", "1:30": "0.1"}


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
    for name in ("my_videos", "clips", "clips_240fps", "ucf101", "middlebury"):
        shutil.copytree(folder / "frames", folder / name / "clip")
    model = EANet(widths=(2, 2), kernels=(3,))
    variables = initial_variables(model, jax.random.key(0))
    for name in ("swift", "eanet_aug", "rife"):
        save_weights(folder / "runs" / name / "weights.safetensors", model, variables)
    model = FastRife(width=2)
    shapes = jax.eval_shape(lambda: initial_variables(model, jax.random.key(0)))
    zeros = jax.tree.map(lambda array: np.zeros(array.shape, array.dtype), shapes)
    save_weights(folder / "runs" / "gf" / "weights.safetensors", model, zeros)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("command", sorted(COMMANDS))
def test_a_documented_command_works(command, files, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))
    for name in ("scale", "compare"):
        monkeypatch.setattr(f"jaxvfi.cli.{name}.run", lambda arguments: 0)
    words = [STAND_INS.get(word, word) for word in shlex.split(command, comments=True)]
    assert main(words + ["--print-config"] * (words[0] == "train")) == 0
    if "-o" in words:
        assert Path(words[words.index("-o") + 1]).exists()
