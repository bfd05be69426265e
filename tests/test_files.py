import json
import re
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from jaxvfi import UserError
from jaxvfi.cli.main import main
from jaxvfi.files import atomic_path
from jaxvfi.images import list_images, read_image, write_image
from jaxvfi.models.registry import build_model, model_settings
from tests.pictures import texture


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    path = tmp_path / "kept.txt"
    path.write_text("old")
    with pytest.raises(UserError, match="No space"), atomic_path(path) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert list(tmp_path.iterdir()) == [path] and path.read_text() == "old"


def test_images_are_listed_in_numeric_order(tmp_path):
    for name in ["10.png", "2.PNG", "1.jpg", "notes.txt", "._1.jpg"]:
        (tmp_path / name).touch()
    assert [path.name for path in list_images(tmp_path)] == ["1.jpg", "2.PNG", "10.png"]


def test_images_agree_with_pillow(tmp_path):
    picture = np.dstack([texture(6, 9), texture(6, 9, 1)[..., 0]])
    write_image(tmp_path / "ours.png", picture)
    np.testing.assert_array_equal(Image.open(tmp_path / "ours.png"), picture)
    Image.fromarray(picture).save(tmp_path / "theirs.png")
    np.testing.assert_array_equal(read_image(tmp_path / "theirs.png", keep_depth_and_alpha=True), picture)
    np.testing.assert_array_equal(read_image(tmp_path / "theirs.png"), picture[..., :3])


@pytest.mark.parametrize("content", [b"", b"not a picture"])
def test_an_unreadable_image_is_named(tmp_path, content):
    (tmp_path / "bad.png").write_bytes(content)
    with pytest.raises(UserError, match=r"bad\.png: not a readable image"):
        read_image(tmp_path / "bad.png")


def test_settings_convert_from_text_and_keep_the_models_own_defaults():
    model = build_model({"kind": "swift", "fine_width": "8", "flow": {"dis_descent_steps": "4"}})
    assert (model.fine_width, model.flow.dis_descent_steps, model.flow.min_shrink) == (8, 4, 4)
    assert build_model(json.loads(json.dumps(model_settings(model)))) == model
    with pytest.raises(UserError, match="Did you mean 'fine_width'"):
        build_model({"kind": "swift", "fine_widht": 8})


def test_help_loads_no_heavy_library():
    script = """
import contextlib, sys
from jaxvfi.cli.main import _COMMANDS, main
for words in [[], *([name] for name in _COMMANDS)]:
    with contextlib.suppress(SystemExit):
        main([*words, "--help"])
print("loaded:", sorted({"jax", "tensorflow", "cv2", "av"} & sys.modules.keys()))
"""
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert output.count("usage: jaxvfi") > 1 and output.endswith("loaded: []\n")


@pytest.mark.parametrize(
    "words",
    [
        "train --config eanet_aug --workdir s3://bucket/run",
        "compare --workdir s3://bucket/run --json here.json",
        "scale --config rife -o -",
        "inspect a.png b.png -o gs://bucket/figures",
        "export -o gs://bucket/model.safetensors",
        "pack --data clips -o gs://bucket/clips.pack",
        "eval --data clips --json -",
    ],
)
def test_an_address_or_a_dash_never_becomes_a_local_name(tmp_path, monkeypatch, capsys, words):
    monkeypatch.chdir(tmp_path)
    assert main(words.split()) == 1
    assert re.search("only local paths|standard output", capsys.readouterr().err)
    assert not list(tmp_path.iterdir())
