"""Numbered frames and animations."""

import numpy as np
import pytest
from PIL import Image, ImageSequence

from tests.video.tools import (
    DOUBLED,
    HEIGHT,
    WIDTH,
    assert_positions,
    ffmpeg,
    interpolate,
    raw,
    read,
    refusal,
    squares,
)


@pytest.mark.parametrize("suffix", ["png", "tiff", "jpg", "dpx", "tga"])
def test_a_pattern_keeps_the_numbering(moving, tmp_path, capsys, suffix):
    source, output = tmp_path / f"shot.%04d.{suffix}", tmp_path / "out" / f"shot.%04d.{suffix}"
    ffmpeg("-i", moving, "-q:v 1 -start_number 1001", "-pix_fmt rgb24" * (suffix == "tiff"), source)
    interpolate(source, output)
    assert sorted(path.name for path in output.parent.iterdir()) == [
        f"shot.{number}.{suffix}" for number in range(1001, 1025)
    ]
    assert_positions(read(output, (HEIGHT, WIDTH), "rgb24", "-start_number 1001"), DOUBLED)
    assert "--overwrite" in refusal(capsys, source, output)
    assert "is the input" in refusal(capsys, source, source, "--overwrite")
    interpolate(source, output, "--factor 1 --overwrite")
    assert len(list(output.parent.iterdir())) == 12


@pytest.mark.parametrize("name", ["out/%03d.exr", "out"])
def test_exr_keeps_values_above_one(tmp_path, name):
    light = squares([0, 8]).astype(np.float32) / 255
    light[:, 2:8] = 40.0
    planes = np.concatenate([light * 0.5, np.full_like(light[..., :1], 0.5)], axis=-1).transpose(0, 3, 1, 2)
    ffmpeg(
        f"-f rawvideo -pix_fmt gbrapf32le -s {WIDTH}x{HEIGHT} -i -",
        tmp_path / "%d.exr",
        stdin=planes.tobytes(),
    )
    interpolate(tmp_path / "%d.exr", tmp_path / name)
    paths = sorted((tmp_path / "out").iterdir())
    found = np.stack(
        [np.frombuffer(raw(path, "gbrapf32le"), np.float32).reshape(4, HEIGHT, WIDTH) for path in paths]
    )
    np.testing.assert_array_equal(found[[0, 2]], planes)
    np.testing.assert_allclose(found[1, :3, 3:7], 20, rtol=0.01)
    assert_positions(510 * found[:3, :3].transpose(0, 2, 3, 1), [0, 4, 8])


def test_video_becomes_linear_light_in_exr(moving, tmp_path):
    interpolate(moving, tmp_path / "%d.exr", "--duration 0.05", model="blend")
    shown = read(moving)[0, 32, 30, 1] / 255
    light = np.frombuffer(raw(tmp_path / "0.exr", "gbrpf32le"), np.float32).reshape(3, HEIGHT, WIDTH)
    assert light[0, 32, 30] == pytest.approx(((shown + 0.055) / 1.055) ** 2.4, abs=0.01)


@pytest.mark.parametrize("suffix", [".webp", ".apng"])
def test_animations(moving, tmp_path, suffix):
    """ffmpeg 5 cannot read an animated WebP, so Pillow does."""
    with Image.open(interpolate(moving, tmp_path / f"out{suffix}")) as animation:
        frames, delays = zip(
            *(
                (np.array(one.convert("RGB")), one.info["duration"])
                for one in ImageSequence.Iterator(animation)
            ),
            strict=True,
        )
        assert animation.info["loop"] == 0
    assert sum(delays) == pytest.approx(500, abs=3)
    assert_positions(np.stack(frames[:23]), DOUBLED[:23])
