"""Any encoder, and its settings."""

import shutil

import numpy as np
import pytest

from tests.pictures import psnr
from tests.video.tools import (
    DOUBLED,
    LOSSLESS,
    assert_positions,
    ffmpeg,
    interpolate,
    raw,
    read,
    refusal,
    video_stream,
    write,
)


@pytest.mark.parametrize(
    ("name", "options", "wanted"),
    [
        ("o.avi", "--codec mpeg4", {"codec_name": "mpeg4"}),
        ("o.ts", "--codec mpeg2video --bitrate 5M --encoder-option bf=2", {"codec_name": "mpeg2video"}),
        ("o.mov", "--codec mjpeg", {"color_range": "pc"}),
        ("o.mov", "--codec qtrle", {"codec_name": "qtrle"}),
        ("o.mkv", "--codec libx264rgb --quality 5", {"pix_fmt": "gbrp"}),
        ("o.webm", "--codec libvpx", {"codec_name": "vp8"}),
        ("o.mov", "--codec prores --profile proxy", {"profile": "Proxy"}),
        ("o.mov", "--codec prores_ks --encoder-option profile=4", {"profile": "4444"}),
        (
            "o.mp4",
            "--profile baseline --encoder-option x264-params=ref=1",
            {"profile": "Constrained Baseline"},
        ),
    ],
)
def test_any_encoder(moving, tmp_path, name, options, wanted):
    output = interpolate(moving, tmp_path / name, options)
    assert video_stream(output).items() >= wanted.items()
    assert_positions(read(output), DOUBLED)
    assert psnr(read(output)[0], read(moving)[0]) > 30


@pytest.mark.parametrize(
    ("profile", "wanted"),
    [("", "DNXHR HQ"), ("--profile dnxhr_hqx", "DNXHR HQX"), ("--profile 444", "DNXHR 444")],
)
def test_dnxhr(moving, tmp_path, profile, wanted):
    ffmpeg("-i", moving, "-frames 2 -vf pad=320:128", LOSSLESS, source := tmp_path / "in.mp4")
    output = interpolate(source, tmp_path / "out.mov", "--codec dnxhr", profile, model="blend")
    assert video_stream(output)["profile"] == wanted
    assert psnr(read(output, (128, 320))[0], read(source, (128, 320))[0]) > 35


def test_other_encoders_join_their_segments(moving, tmp_path):
    output = interpolate(moving, tmp_path / "out.mp4", "--codec mpeg4 --encoder-option bf=2 --slowmo 11")
    assert_positions(read(output), np.minimum(np.arange(132) * 6 / 11, 66), tolerance=0.8)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--codec dnxhr", "at least 256x120"),
        ("--codec prores --profile best", "no profile 'best'"),
        ("--encoder-option tuen=film", "no option 'tuen'"),
        ("--encoder-option x264-params=rfe=1", "rfe"),
        ("--encoder-option tune", "KEY=VALUE"),
        ("--bitrate fast", "--bitrate must be"),
        ("--bitrate 1M --quality 20", "not both"),
        ("--codec aac", "Unknown codec"),
        pytest.param(
            "--codec h264_nvenc",
            "libcuda",
            marks=pytest.mark.skipif(bool(shutil.which("nvidia-smi")), reason="it may open here"),
        ),
    ],
)
def test_an_encoder_that_cannot_open_is_refused_with_its_reason(moving, tmp_path, capsys, options, cause):
    assert cause in refusal(capsys, moving, tmp_path / "out.mov", options)
    assert not list(tmp_path.iterdir())


@pytest.fixture(scope="module")
def grainy(tmp_path_factory):
    frames = np.random.default_rng(0).normal(120, 3, (24, 96, 160)).astype(np.uint8)
    return write(tmp_path_factory.mktemp("grain") / "in.mp4", frames, pix_fmt="gray")


def test_bitrate(grainy, tmp_path):
    output = interpolate(grainy, tmp_path / "out.mp4", "--bitrate 300k --slowmo 4", model="blend")
    assert int(video_stream(output)["bit_rate"]) == pytest.approx(300_000, rel=0.25)


@pytest.mark.parametrize("codec", ["h264", "hevc", "vp9", "av1"])
def test_the_defaults_keep_grain(grainy, tmp_path, codec):
    output = interpolate(grainy, tmp_path / "out.mp4", "--codec", codec, model="blend")
    before, after = (
        np.frombuffer(raw(path, "gray"), np.uint8).reshape(-1, 96 * 160) - 119.5 for path in (grainy, output)
    )
    assert (after[::2] * before).mean() / (before**2).mean() > (0.8 if codec == "h264" else 0.6)
