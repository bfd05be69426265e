import json
import os
import subprocess
import sys

import numpy as np
import pytest
from skimage.metrics import peak_signal_noise_ratio

import jaxvfi
from jaxvfi.cli.main import main
from jaxvfi.evaluation.evaluate import evaluate
from jaxvfi.evaluation.lpips import lpips
from jaxvfi.evaluation.metrics import detail
from jaxvfi.images import write_image
from tests.data.making import pan, write_frames, write_snu_film, write_ucf101, write_video

FRAMES = pan(30)


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("video") / "[red]pan.mkv", FRAMES)


def run(tmp_path, *words):
    assert main(["eval", *map(str, words), "--json", str(tmp_path / "out/scores.json")]) == 0
    return json.loads((tmp_path / "out/scores.json").read_text())


def blend_psnr(start, position, gap):
    t = position / gap
    blend = np.round((1 - t) * FRAMES[start] + t * FRAMES[start + gap]).astype(np.uint8)
    return peak_signal_noise_ratio(FRAMES[start + position], blend)


def test_models_and_data_sets_side_by_side(video, tmp_path, capsys):
    frames = write_frames(tmp_path / "frames", FRAMES)
    records = run(tmp_path, "--model", "blend", "dis", "--data", video, frames, "--per-image")
    assert [(record["data"], record["model"]) for record in records] == [
        (str(path), model) for path in (video, frames) for model in ("blend", "dis")
    ]
    blend, dis, blend_on_frames, _ = records
    expected = [blend_psnr(start, 1, 2) for start in (0, 10, 20)]
    assert [image["psnr"] for image in blend["images"]] == pytest.approx(expected, abs=0.02)
    assert (blend["count"], blend["psnr"]) == (3, pytest.approx(np.mean(expected), abs=0.02))
    assert all(blend[metric] == blend_on_frames[metric] for metric in ("psnr", "ssim", "ie"))
    assert dis["psnr"] > blend["psnr"] + 3 and dis["ssim"] > blend["ssim"] and dis["ie"] < blend["ie"]
    assert dis["milliseconds"] > 0
    table = capsys.readouterr().out
    assert all(text in table for text in (str(video), f"{dis['psnr']:.2f}", "SSIM: matlab", "pan@20"))


def test_seven_frames_are_scored_by_position(video, tmp_path, capsys):
    [record] = run(tmp_path, "--model", "blend", "--data", video, "--gap", 8, "--every", 5, "--per-clip", 0)
    expected = [np.mean([blend_psnr(start, k, 8) for start in range(0, 22, 5)]) for k in range(1, 8)]
    assert record["count"] == 35 and "0.875" in capsys.readouterr().out
    assert [position["t"] for position in record["positions"]] == [k / 8 for k in range(1, 8)]
    assert [position["psnr"] for position in record["positions"]] == pytest.approx(expected, abs=0.02)


def test_the_python_call_takes_a_protocol(video):
    result = evaluate(jaxvfi.load("blend"), video, gap=4, positions=(3,), per_clip=1)
    assert (result.count, result.psnr) == (1, pytest.approx(blend_psnr(0, 3, 4), abs=0.02))


def test_snu_film_gives_a_record_for_each_level(tmp_path):
    path = write_snu_film(tmp_path / "snu")
    easy, hard = run(tmp_path, "--model", "blend", "--data", path, "--ssim", "per-channel")
    assert hard["data"] == f"{path}:hard" and hard["psnr"] < easy["psnr"]
    assert easy["ssim_variant"] == "per-channel"


@pytest.mark.parametrize("fault", ["missing", "unreadable", "another size"])
def test_a_bad_picture_is_named_and_no_score_is_written(tmp_path, capsys, fault):
    path = write_ucf101(tmp_path / "ucf") / "1/frame_01_gt.png"
    path.unlink()
    if fault == "unreadable":
        path.write_bytes(b"text")
    elif fault == "another size":
        write_image(path, FRAMES[0][:20])
    output = tmp_path / "scores.json"
    assert main(["eval", "--model", "blend", "--data", str(tmp_path / "ucf"), "--json", str(output)]) == 1
    assert capsys.readouterr().err.splitlines()[-1].startswith(f"error: {path}: ") and not output.exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--gap", "40"], "41 frames"),
        (["--positions", "2"], "from 1 to 1"),
        (["--json", "."], "cannot write"),
    ],
)
def test_impossible_requests(video, capsys, words, message):
    assert main(["eval", "--model", "blend", "--data", str(video), *words]) == 1
    assert message in capsys.readouterr().err


@pytest.mark.slow
def test_several_devices_without_tensorflow_give_the_same_scores(video, tmp_path):
    words = ["--model", "dis", "--data", str(video), "--every", "3", "--per-image"]
    program = (
        "import sys; sys.modules['tensorflow'] = None\n"
        "import jax; assert jax.local_device_count() == 3\n"
        "from jaxvfi.cli.main import main; sys.exit(main())"
    )
    command = [sys.executable, "-c", program, "eval", *words, "--json", str(tmp_path / "three.json")]
    environment = {**os.environ, "JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    subprocess.run(command, env=environment, check=True, timeout=600)
    assert (
        json.loads((tmp_path / "three.json").read_text())[0]["images"] == run(tmp_path, *words)[0]["images"]
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "count", "metric", "expected"),
    [("ucf101", 379, "psnr", 33.14), ("middlebury", 12, "ie", 5.74), ("clips/val", 35, "psnr", 27.94)],
)
def test_known_scores_of_blending(shared_data, folder, count, metric, expected):
    result = evaluate(jaxvfi.load("blend"), shared_data / folder)
    assert (result.count, getattr(result, metric)) == (count, pytest.approx(expected, abs=0.01))


def test_metrics_that_are_asked_for_join_the_table_and_the_records(video, vgg, tmp_path, capsys):
    words = ["--model", "blend", "--data", video, "--per-clip", 1, "--per-image"]
    [record] = run(tmp_path, *words, "--metrics", "lpips", "detail")
    blend = jaxvfi.load("blend")(FRAMES[0], FRAMES[2])
    expected = {"lpips": lpips(blend, FRAMES[1]), "detail": detail(blend, FRAMES[0], FRAMES[2])}
    for scores in (record, *record["positions"], *record["images"]):
        assert {name: scores[name] for name in expected} == pytest.approx(expected)
    assert f"{expected['lpips']:.4f}" in capsys.readouterr().out
    assert "lpips" not in run(tmp_path, *words)[0]


def test_an_unknown_metric_is_refused(video):
    with pytest.raises(jaxvfi.UserError, match="Did you mean 'lpips'"):
        evaluate(jaxvfi.load("blend"), video, metrics=["lpip"])
