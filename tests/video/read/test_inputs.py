"""Kinds of input, and what is refused."""

import shutil
import socket

import cv2
import numpy as np
import pytest

from jaxvfi.video.frames import interpolate_frames
from jaxvfi.video.reader import count_frames, read_rgb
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
    squares,
    write,
)


def test_a_folder_of_frames(folder, tmp_path):
    assert_positions(read_folder(interpolate(folder, tmp_path / "out")), DOUBLED)
    assert rate(interpolate(folder, tmp_path / "out.mp4", "--input-fps 12")) == 24
    part = interpolate(folder, tmp_path / "part", "--input-fps 10 --start 0.2 --duration 0.3")
    assert_positions(read_folder(part), range(12, 30, 3))


def test_a_frame_of_another_size_is_named(folder, tmp_path, capsys):
    cv2.imwrite(str(folder / "9.png"), np.zeros((8, 10, 3), np.uint8))
    assert "9.png: it is 10x8" in refusal(capsys, folder, tmp_path / "out")
    assert list(tmp_path.iterdir()) == [folder]


def test_two_images(folder, tmp_path):
    pair = [folder / "1.png", folder / "3.png"]
    assert_positions(read_folder(interpolate(pair, tmp_path / "out", "--factor 4")), [0, 3, 6, 9, 12])
    assert_positions(cv2.imread(str(interpolate(pair, tmp_path / "middle.png")))[None], [6])


def test_a_gif_is_read_by_its_delays(tmp_path):
    keep = "select='not(eq(n,1)+eq(n,4)+eq(n,5))',format=gray"
    source = write(
        tmp_path / "in.gif", squares(range(0, 32, 4)), "-vf", keep, "-vsync vfr -final_delay 10", fps=10
    )
    output = interpolate(source, tmp_path / "out.mp4", "--fps 20")
    assert_positions(read(output), np.minimum(2 * np.arange(16), 28))
    assert len(frame_times(interpolate(source, tmp_path / "double.gif"))) == 16


@pytest.mark.parametrize(
    "options", ["-f h264", "-f avi -bf 2", "-f mpeg -c:v mpeg2video -q:v 2 -bf 2", "-f flv"]
)
def test_files_with_poor_timestamps(tmp_path, options):
    source = write(tmp_path / "in", squares(range(0, 72, 6)), "-pix_fmt yuv420p -c:v libx264", options)
    output = interpolate(source, tmp_path / "out.mp4")
    assert rate(output) == 48
    assert_positions(read(output), DOUBLED)


def test_urls_and_playlists_open_nothing(moving, tmp_path, capsys):
    shutil.copy(moving, tmp_path / "private.mp4")
    with socket.create_server(("127.0.0.1", 0)) as server:
        url = f"http://127.0.0.1:{server.getsockname()[1]}/a.ts"
        playlists = {
            "list.m3u8": f"#EXTM3U\n#EXT-X-TARGETDURATION:1\n#EXTINF:1,\n{url}\n#EXT-X-ENDLIST\n",
            "list.mp4": "ffconcat version 1.0\nfile private.mp4\n",
        }
        for name, text in playlists.items():
            (tmp_path / name).write_text(text)
            assert f"{name}: not a video" in refusal(capsys, tmp_path / name, tmp_path / "out.mp4")
        assert "No such file" in refusal(capsys, url, tmp_path / "out.mp4")
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("empty.mp4", "empty"),
        ("sound.m4a", "only sound"),
        ("text.mp4", "not a video"),
        ("text.txt", "not a video"),
        ("missing.mp4", "No such file"),
    ],
)
def test_bad_input_is_named(tmp_path, capsys, name, cause):
    source = tmp_path / name
    if name == "sound.m4a":
        ffmpeg("-f lavfi -i sine=d=0.1", source)
    elif name != "missing.mp4":
        source.write_text("Some words.\n" * 200 * name.startswith("text"))
    line = refusal(capsys, source, tmp_path / "out.mp4")
    assert name in line and cause in line.partition(name)[2]
    assert not list(tmp_path.glob("out*"))


def test_frames_over_the_limit_are_refused(tmp_path, capsys):
    source = write(tmp_path / "in.mkv", [np.zeros((2, 16400, 3), np.uint8)], "-c:v ffv1")
    assert "in.mkv: Frames of 16400x2 are over the limit" in refusal(capsys, source, tmp_path / "out.mkv")


def test_read_rgb_can_skip(moving):
    frames = list(read_rgb(moving, wanted=lambda index: index % 5 == 0))
    assert [(time * 24, rgb.shape) for time, rgb in frames] == [
        (index, (HEIGHT, WIDTH, 3)) for index in (0, 5, 10)
    ]
    assert count_frames(moving) == 12


def test_the_iterator_takes_files_and_arrays(moving):
    def reused_buffer():
        buffer = np.empty((HEIGHT, WIDTH, 3), np.uint8)
        for buffer[...] in squares(range(0, 72, 6)):
            yield buffer

    for source, options in ((moving, {}), (reused_buffer(), {"input_fps": 24})):
        times, frames = zip(*interpolate_frames(source, model="dis", fps=48, **options), strict=True)
        assert [time * 48 for time in times] == list(range(24))
        assert_positions(np.stack(frames), DOUBLED)
