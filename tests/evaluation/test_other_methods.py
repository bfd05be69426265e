"""Saved frames, other people's methods, and paired differences."""

import json
import shutil
import sys

import numpy as np
import pytest
import scipy.stats

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.evaluation.paired import paired_difference
from jaxvfi.images import read_image, write_image
from tests.data.making import pan, write_frames, write_ucf101


def mix(frame0, frame1, t):
    return (1 - t) * frame0 + t * frame1


def test_saved_frames_and_a_function_score_as_their_model_does(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for seed in range(3):
        write_frames(tmp_path / f"clips/{seed}", pan(5, seed))
    (tmp_path / "theirs.py").write_text("def repeat(frame0, frame1, t):\n    return frame0\n")
    words = [
        "eval",
        "--data",
        "clips/",
        "--gap",
        "4",
        "--per-image",
        "--json",
        "scores.json",
        "--model",
        "blend",
    ]
    assert main([*words, "--save-frames", "saved"]) == 0
    np.testing.assert_allclose(
        read_image(tmp_path / "saved/clips/2/0-1-4.png"), mix(*pan(5, 2)[::4], 0.25), atol=0.51
    )
    assert main([*words, "--save-frames", "saved"]) == 1 and "already holds" in capsys.readouterr().err

    assert main([*words, "frames:saved", "python:theirs.py:repeat", "--save-frames", "all"]) == 0
    blend, saved, repeat = json.loads((tmp_path / "scores.json").read_text())
    assert saved["images"] == blend["images"] and saved["milliseconds"] is None
    assert {path.name for path in (tmp_path / "all").iterdir()} == {"blend", "frames_saved", "repeat"}
    scores = [np.reshape([image["psnr"] for image in each["images"]], (3, 3)) for each in (repeat, blend)]
    by_clip = (scores[0] - scores[1]).mean(axis=1)
    expected = {"mean": by_clip.mean(), "standard_error": scipy.stats.sem(by_clip)}
    assert repeat["difference"]["psnr"] == pytest.approx(expected) and "difference" not in blend
    assert "{mean:+.2f} ± {standard_error:.2f}".format(**expected) in capsys.readouterr().out
    assert jaxvfi.evaluate(mix, "clips", gap=4).psnr == pytest.approx(blend["psnr"], abs=0.02)
    with pytest.raises(jaxvfi.UserError, match=r"0-1-2\.png: no such frame"):
        jaxvfi.evaluate("frames:saved", "clips")


def test_a_triplets_frame_may_have_any_name(tmp_path):
    data = write_ucf101(tmp_path / "ucf")
    (tmp_path / "theirs/0").mkdir(parents=True)
    shutil.copy(data / "0/frame_01_gt.png", tmp_path / "theirs/0/ours.png")
    shutil.copy(data / "1/frame_01_gt.png", tmp_path / "theirs/1.png")
    assert jaxvfi.evaluate(f"frames:{tmp_path}/theirs", data).ie == 0
    write_image(tmp_path / "theirs/1.png", pan(1)[0][:20])
    with pytest.raises(jaxvfi.UserError, match=r"1\.png: it is 96x20, but the true frame is 96x64"):
        jaxvfi.evaluate(f"frames:{tmp_path}/theirs", data)


@pytest.mark.parametrize(
    ("function", "message"),
    [(lambda a, b, t: a / 255, "from 0 to 255"), (lambda a, b, t: a.T, "gave the shape")],
)
def test_a_function_that_gives_another_kind_of_frame_is_refused(function, message):
    with pytest.raises(jaxvfi.UserError, match=message):
        jaxvfi.evaluate(function, [pan(3)])


def test_the_standard_error_matches_the_spread_over_draws_of_unequal_clips():
    rng, clips = np.random.default_rng(0), np.repeat(range(30), [1, 9] * 15)
    draws = [
        paired_difference(rng.normal(size=30)[clips] + rng.normal(size=150), np.zeros(150), clips)
        for _ in range(500)
    ]
    errors = [draw.standard_error for draw in draws]
    assert np.mean(errors) == pytest.approx(np.std([draw.mean for draw in draws]), rel=0.1)
    assert paired_difference([2, 4], [1, 1], ["one", "one"]).standard_error is None
