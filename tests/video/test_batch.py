"""Default names, several videos at once, and reports."""

import json
import shutil

import pytest

from jaxvfi import compiling
from jaxvfi.cli.main import main
from jaxvfi.video.job import interpolate_video
from tests.pictures import panning
from tests.video.tools import (
    DOUBLED,
    HEIGHT,
    WIDTH,
    assert_positions,
    ffmpeg,
    frame_times,
    interpolate,
    rate,
    read,
    read_folder,
    refusal,
    video_stream,
    words,
    write,
)


@pytest.mark.parametrize(
    ("options", "name"),
    [("--fps 59.94", "in_59.94fps.mp4"), ("", "in_2x.mp4"), ("--slowmo 2 --codec prores", "in_2x-slow.mov")],
)
def test_without_an_output_nothing_is_replaced(moving, tmp_path, options, name):
    source = shutil.copy(moving, tmp_path / "in.mp4")
    (tmp_path / name).write_text("precious")
    assert main(words("interpolate", source, "--model blend --overwrite", options)) == 0
    assert (tmp_path / name).read_text() == "precious"
    assert len(frame_times(tmp_path / f"{name[:-4]}-2{name[-4:]}")) in (24, 30)


def test_frames_without_an_output_go_to_a_new_folder(folder):
    summary = interpolate_video(folder, model="dis")
    assert summary.output == folder.with_name("frames_2x")
    assert_positions(read_folder(summary.output), DOUBLED)


@pytest.fixture
def videos(moving, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    shutil.copy(moving, folder / "a.mp4")
    (folder / "b.mp4").write_text("Not a video.\n" * 99)
    for name in ("c.mkv", "d.ts", "e.wmv", "a.jpg"):
        ffmpeg("-i", moving, "-frames 1" if name == "a.jpg" else "-q:v 2", folder / name)
    return folder


def test_a_folder_of_videos(videos, tmp_path, capsys):
    smooth, report = tmp_path / "smooth", tmp_path / "report.json"
    command = words("interpolate", videos, "-o", smooth, "--model dis --report", report)
    interpolate(videos / "a.mp4", tmp_path / "warm.mp4")
    programs = set(compiling._kept)
    assert main(command) == 1
    table = capsys.readouterr().err.splitlines()[-5:]
    assert [line.split()[0] for line in table] == ["done", "failed", "done", "done", "done"]
    assert "b.mp4: not a video" in table[1]
    assert sorted(path.name for path in smooth.iterdir()) == ["a.mp4", "c.mkv", "d.ts", "e.mp4"]
    for path in smooth.iterdir():
        assert_positions(read(path), DOUBLED, tolerance=1)
    assert set(compiling._kept) == programs

    written = {path: path.stat().st_mtime_ns for path in smooth.iterdir()}
    shutil.copy(videos / "a.mp4", videos / "b.mp4")
    assert main(command) == 0
    assert [entry["status"] for entry in json.loads(report.read_text())] == [
        "skipped",
        "done",
        *["skipped"] * 3,
    ]
    assert written == {path: path.stat().st_mtime_ns for path in written}


def test_a_batch_beside_its_inputs_does_not_take_up_its_own_outputs(videos):
    for statuses in (["done", "done"], ["skipped", "skipped"]):
        summaries = interpolate_video(sorted(videos.glob("[ac]*.m*")), model="blend", fps=30)
        assert [summary.status for summary in summaries] == statuses
    assert [rate(summary.output) for summary in summaries] == [30, 30]
    assert video_stream(videos / "c_30fps.mkv")["codec_name"] == "h264"


def test_a_batch_never_replaces_an_input_or_one_of_its_outputs(videos, moving, tmp_path, capsys):
    assert all(
        summary.error
        for summary in interpolate_video(
            [videos / "a.mp4", videos / "c.mkv"], videos, model="blend", overwrite=True
        )
    )
    twins = [videos / "a.mp4", shutil.copy(moving, tmp_path / "a.mp4")]
    assert [one.status for one in interpolate_video(twins, tmp_path / "out", model="blend")] == [
        "done",
        "failed",
    ]
    assert "need a folder" in refusal(capsys, videos, tmp_path / "out.mp4")


def test_cuts_are_reported_added_and_vetoed(tmp_path, capsys):
    frames = [*panning(HEIGHT, WIDTH, range(0, 12, 2), 0), *panning(HEIGHT, WIDTH, range(0, 12, 2), 1)]
    source, report = write(tmp_path / "in.mp4", frames), tmp_path / "report.json"
    interpolate(source, tmp_path / "a.mp4", "--report", report, model="blend")
    assert "Cuts at 0.25 s." in capsys.readouterr().err
    assert json.loads(report.read_text()).items() >= {"cuts": [0.25], "repeats": [], "damage": []}.items()

    options = "--no-cut 0.25,0.4 --cut 0.12 --quality 0 --report"
    shown = read(interpolate(source, tmp_path / "b.mp4", options, report, model="blend"))
    assert json.loads(report.read_text())["cuts"] == [0.125]
    assert (shown[5] == shown[4]).all() and (shown[11] != shown[10]).any()
    assert "--no-cut has no cut at 0.40 s" in capsys.readouterr().err

    report.write_text("precious")
    assert "--overwrite" in refusal(capsys, source, tmp_path / "c.mp4", "--report", report)


def test_help_opens_with_three_examples(capsys):
    with pytest.raises(SystemExit):
        main(["interpolate", "--help"])
    assert capsys.readouterr().out.partition("input and output:")[0].count("\n  jaxvfi interpolate ") == 3
