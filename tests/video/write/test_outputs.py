"""Kinds of output, names, and what is never overwritten."""

import ctypes
import errno
import platform
import shutil
from pathlib import Path

import cv2
import pytest

from jaxvfi.cli.main import main
from jaxvfi.video.write import segments
from tests.video.tools import (
    DOUBLED,
    assert_positions,
    ffmpeg,
    frame_times,
    interpolate,
    probe,
    raw,
    read,
    read_folder,
    refusal,
    squares,
    video_stream,
)


@pytest.mark.parametrize(
    ("name", "codec"),
    [
        ("o.MP4", "h264"),
        ("o.mov", "h264"),
        ("o.mkv", "h264"),
        ("o.webm", "vp9"),
        ("o.gif", "gif"),
        ("o.avi", "h264"),
    ],
)
def test_each_format_is_written_and_read(moving, tmp_path, name, codec):
    output = interpolate(moving, tmp_path / name)
    assert video_stream(output)["codec_name"] == codec
    assert float(probe(output)["format"]["duration"]) == pytest.approx(0.5, abs=0.011)
    assert_positions(read(output), DOUBLED)
    again = interpolate(output, tmp_path / "again.mp4", "--fps 24")
    assert_positions(read(again), range(0, 72, 6), tolerance=1)


@pytest.mark.parametrize(
    "name", ["a b", "%d", "%03d'\"", "-dash", "http:x", "concat:a|b", "日本語 é", "[b]x", "n" * 250]
)
def test_names_are_only_names(moving, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(moving, f"{name}.mp4")
    assert (
        main(["interpolate", "--model=blend", "--factor=1", f"--output={name}.mov", "--", f"{name}.mp4"]) == 0
    )
    assert {path.name for path in tmp_path.iterdir()} == {f"{name}.mp4", f"{name}.mov"}
    assert len(frame_times(tmp_path / f"{name}.mov")) == 12


def test_an_existing_output_needs_overwrite(moving, tmp_path, capsys):
    output = tmp_path / "out.mp4"
    output.write_text("precious")
    assert "--overwrite" in refusal(capsys, moving, output)
    assert output.read_text() == "precious"
    assert len(frame_times(interpolate(moving, output, "--overwrite"))) == 24


def test_overwriting_a_folder_replaces_only_frames(moving, tmp_path, capsys):
    output = interpolate(moving, tmp_path / "out", "--factor 3")
    (output / "notes.txt").write_text("precious")
    assert "--overwrite" in refusal(capsys, moving, output)
    assert_positions(read_folder(interpolate(moving, output, "--overwrite")), DOUBLED)
    assert (output / "notes.txt").read_text() == "precious"


def test_the_input_is_never_overwritten(moving, folder, tmp_path, capsys):
    source = Path(shutil.copy(moving, tmp_path / "in.mp4"))
    (tmp_path / "soft.mp4").symlink_to(source)
    (tmp_path / "hard.mp4").hardlink_to(source)
    for name in ("in.mp4", "soft.mp4", "hard.mp4", "frames/../in.mp4"):
        assert "is the input" in refusal(capsys, source, tmp_path / name, "--overwrite")
    assert "is the input" in refusal(capsys, folder, folder, "--overwrite")
    assert source.read_bytes() == moving.read_bytes()


def test_a_full_disk_leaves_the_old_output(moving, tmp_path, capsys, monkeypatch):
    def fill_up(folder):
        yield next(read_segments(folder))
        raise OSError(errno.ENOSPC, "No space left on device")

    read_segments, output = segments.read_segments, tmp_path / "out.mp4"
    monkeypatch.setattr(segments, "read_segments", fill_up)
    output.write_text("precious")
    assert "out.mp4: cannot write it: No space" in refusal(capsys, moving, output, "--overwrite")
    assert output.read_text() == "precious"
    assert list(tmp_path.iterdir()) == [output]


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("o.xyz", "", "cannot write '.xyz'"),
        ("o.png", "", "middle of two images"),
        ("o.webm", "--codec h264", "WebM cannot hold h264"),
        ("o.mp4", "--codec h246", "Did you mean 'h264'"),
        ("o.mp4", "--quality 99", "from 0 to 51"),
        ("o.mp4", "--preset x", "Unknown preset"),
        ("o.mp4", "--codec av1 --fps 300", "at most 240 frames a second"),
        ("o.gif", "--quality 9", "do not apply to GIF"),
        ("o.mp4", "--start 9", "past the end"),
        ("o.mp4", "--fps 60 --factor 2", "not both"),
    ],
)
def test_impossible_wishes_are_refused_at_once(moving, tmp_path, capsys, name, options, cause):
    assert cause in refusal(capsys, moving, tmp_path / name, options)
    assert not list(tmp_path.iterdir())


def test_only_the_frames_of_an_earlier_job_are_replaced(moving, tmp_path, capsys):
    photos = interpolate(moving, tmp_path / "photos", "--factor 3", model="blend")
    kept = [shutil.copy(photos / "00000001.png", photos / "20240131.png"), photos / "00000030.png"]
    cv2.imwrite(str(kept[1]), squares([0])[0])
    contents = [path.read_bytes() for path in kept]
    interpolate(moving, photos, "--overwrite", model="blend")
    assert len(list(photos.iterdir())) == 24 + 2
    assert "00000030.png: it is in the way" in refusal(capsys, moving, photos, "--overwrite --factor 3")
    assert [path.read_bytes() for path in kept] == contents


def test_the_middle_as_pgm_is_grey(folder, tmp_path, capsys):
    output = interpolate([folder / "1.png", folder / "3.png"], tmp_path / "m.pgm")
    assert "colour" in capsys.readouterr().err
    assert_positions(read(output), [6])


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="it has glibc fill new memory")
def test_the_frames_do_not_depend_on_what_memory_held(tmp_path):
    ffmpeg("-f lavfi -i testsrc2=s=200x120:r=24:d=1 -pix_fmt yuv420p", source := tmp_path / "in.mp4")
    outputs = []
    for filling in (85, 170, 0):
        ctypes.CDLL(None).mallopt(-6, filling)
        outputs.append(interpolate(source, tmp_path / f"{filling}.mp4", model="blend"))
    assert len({raw(output, "yuv420p") for output in outputs}) == 1
