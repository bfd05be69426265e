"""Kinds of input and output, names, and what is refused."""

import errno
import shutil
import socket
import struct
from pathlib import Path

import cv2
import numpy as np
import pytest

from jaxvfi.cli.main import main
from jaxvfi.errors import UserError
from jaxvfi.video import segments
from jaxvfi.video.frames import interpolate_frames
from jaxvfi.video.reader import count_frames, read_rgb
from tests.video.tools import (
    HEIGHT,
    WIDTH,
    assert_positions,
    ffmpeg,
    frame_times,
    interpolate,
    probe,
    rate,
    read,
    refusal,
    squares,
    video_stream,
    write,
)

DOUBLED = np.minimum(3 * np.arange(24), 66)


def read_folder(folder):
    return np.stack([cv2.imread(str(path)) for path in sorted(folder.glob("*.png"))])


def exif_jpeg(image):
    """Stored on its side, with the orientation tag that turns it back."""
    content = cv2.imencode(".jpg", np.rot90(image), [cv2.IMWRITE_JPEG_QUALITY, 98])[1].tobytes()
    exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
    return content[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + content[2:]


@pytest.fixture
def folder(tmp_path):
    folder, frames = tmp_path / "frames", squares(range(0, 72, 6))
    folder.mkdir()
    for number, frame in enumerate(frames, 1):
        name = {5: "5.jpg", 12: "12.PNG"}.get(number, f"{number}.png")
        png = cv2.imencode(".png", frame[..., 0] if number == 3 else frame)[1].tobytes()
        (folder / name).write_bytes(exif_jpeg(frame) if number == 5 else png)
    (folder / "notes.txt").write_text("not a frame")
    return folder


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
    assert len(frame_times(interpolate(source, tmp_path / "double.gif"))) == 10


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
    "options", ["-f h264", "-f avi -bf 2", "-f mpeg -c:v mpeg2video -q:v 2 -bf 2", "-f flv"]
)
def test_files_with_poor_timestamps(tmp_path, options):
    source = write(tmp_path / "in", squares(range(0, 72, 6)), "-pix_fmt yuv420p -c:v libx264", options)
    output = interpolate(source, tmp_path / "out.mp4")
    assert rate(output) == 48
    assert_positions(read(output), DOUBLED)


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


@pytest.mark.parametrize(
    "kind",
    [
        "mp4",
        "mp4 -movflags faststart",
        "mp4 -g 4 -movflags frag_keyframe",
        "mkv",
        "avi",
        "gif",
        "ts",
        "flv",
        "y4m -pix_fmt yuv420p",
    ],
)
def test_a_truncated_file_is_never_a_success(moving, tmp_path, capsys, kind):
    suffix, _, options = kind.partition(" ")
    source = tmp_path / f"in.{suffix}"
    ffmpeg("-i", moving, options, source)
    source.write_bytes(source.read_bytes()[: source.stat().st_size * 7 // 10 | 1])
    assert "truncated" in refusal(capsys, source, tmp_path / "out.mp4").partition(source.name)[2]
    assert list(tmp_path.iterdir()) == [source]
    with pytest.raises(UserError, match=source.name):
        list(read_rgb(source))


def test_damage_in_the_middle_is_an_error(moving, tmp_path, capsys):
    content, source = bytearray(moving.read_bytes()), tmp_path / "in.mp4"
    content[len(content) // 2 : len(content) // 2 + 900] = b"\xff" * 900
    source.write_bytes(content)
    assert "in.mp4: the video is damaged" in refusal(capsys, source, tmp_path / "out.mp4")


def test_frames_over_the_limit_are_refused(tmp_path, capsys):
    source = write(tmp_path / "in.mkv", [np.zeros((2, 16400, 3), np.uint8)], "-c:v ffv1")
    assert "in.mkv: Frames of 16400x2 are over the limit" in refusal(capsys, source, tmp_path / "out.mkv")


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("o.xyz", "", "cannot write '.xyz'"),
        ("o.png", "", "middle of two images"),
        ("o.webm", "--codec h264", "WebM cannot hold h264"),
        ("o.mp4", "--codec h246", "Did you mean 'h264'"),
        ("o.mp4", "--quality 99", "from 0 to 51"),
        ("o.gif", "--quality 9", "do not apply to GIF"),
        ("o.mp4", "--start 9", "past the end"),
        ("o.mp4", "--fps 60 --factor 2", "not both"),
    ],
)
def test_impossible_wishes_are_refused_at_once(moving, tmp_path, capsys, name, options, cause):
    assert cause in refusal(capsys, moving, tmp_path / name, options)
    assert not list(tmp_path.iterdir())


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
