"""The 4K protocols, on small frames, against the steps of their authors' scripts."""

import json

import cv2
import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.data.opening import open_dataset
from tests.data.making import labelled, write_frames

XIPH = [
    "BoxingPractice",
    "Crosswalk",
    "DrivingPOV",
    "FoodMarket",
    "FoodMarket2",
    "RitualDance",
    "SquareAndTimelapse",
    "Tango",
]


@pytest.mark.parametrize("given", ["", "test"])
def test_x_test_scores_every_fourth_frame_between_the_first_and_the_last(tmp_path, given):
    frames = labelled([np.zeros((8, 8, 3), np.uint8) for _ in range(33)], range(33))
    for clip in ("test/Type1/TEST01_003_f0433", "test/Type3/TEST15_148_f0465", "train/002/occ008.320"):
        write_frames(tmp_path / clip, frames, [f"{number:04}.png" for number in range(33)])
    seen = []
    result = jaxvfi.evaluate(lambda a, b, t: seen.append((a[0, 0, 2], b[0, 0, 2])) or a, tmp_path / given)
    assert set(seen) == {(0, 32)} and len(open_dataset(tmp_path / given).train) == (not given)
    assert [(image.t, image.ie) for image in result.images] == [(k / 8, 4 * k / 3) for k in range(1, 8)] * 2
    assert list(jaxvfi.evaluate(lambda a, b, t: a, tmp_path / given, gap=2).by_time) == [0.5]


def test_xiph_is_scored_halved_and_cropped(tmp_path):
    clips = {
        name: np.random.default_rng(n).integers(0, 256, (100, 16, 32, 3), np.uint8)
        for n, name in enumerate(XIPH)
    }
    for name, frames in clips.items():
        write_frames(tmp_path / "netflix", frames, [f"{name}-{number:03}.png" for number in range(1, 101)])
    words = ["--model", f"python:{__name__}:repeat", "--data", str(tmp_path / "netflix"), "--ssim", "uniform"]
    assert main(["eval", *words, "--json", str(tmp_path / "scores.json")]) == 0
    views = {
        "2K": lambda x: cv2.resize(x, (16, 8), interpolation=cv2.INTER_AREA),
        "4K": lambda x: x[4:-4, 8:-8],
    }
    for record, (label, view) in zip(
        json.loads((tmp_path / "scores.json").read_text()), views.items(), strict=True
    ):
        # Files count from 1, and the targets are 2, 4 and so on to 98.
        pairs = [
            (view(frames[n - 1]), view(frames[n - 2])) for frames in clips.values() for n in range(2, 99, 2)
        ]
        assert record["data"].endswith(label) and record["count"] == 392
        assert record["psnr"] == pytest.approx(np.mean([peak_signal_noise_ratio(*pair) for pair in pairs]))
        expected = np.mean([structural_similarity(*pair, channel_axis=2) for pair in pairs])
        assert record["ssim"] == pytest.approx(expected, abs=1e-5)
    with pytest.raises(jaxvfi.UserError, match="choose view"):
        jaxvfi.evaluate(repeat, tmp_path / "netflix")
    (tmp_path / "netflix/Tango-001.png").unlink()
    with pytest.raises(jaxvfi.UserError, match="lacks Tango"):
        open_dataset(tmp_path / "netflix")


def repeat(frame0, frame1, t):
    return frame0
