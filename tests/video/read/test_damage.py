"""Damage is survived and reported. `--strict` and training refuse it."""

import numpy as np
import pytest

from jaxvfi.errors import UserError
from jaxvfi.video.job import interpolate_video
from jaxvfi.video.reader import read_rgb
from tests.video.tools import (
    assert_in_step,
    ffmpeg,
    flash_and_beep,
    frame_times,
    interpolate,
    positions,
    probe,
    read,
    refusal,
)


def assert_refused_when_strict(capsys, source, cause):
    assert (
        cause in refusal(capsys, source, source.with_name("strict.mp4"), "--strict").partition(source.name)[2]
    )
    assert not list(source.parent.glob("strict*"))
    with pytest.raises(UserError, match=source.name):
        list(read_rgb(source))


def packets(path, kind):
    listed = probe(path, f"-select_streams {kind} -show_packets")["packets"]
    return [(float(packet["pts_time"]), int(packet["pos"])) for packet in listed if "pos" in packet]


def without_packet(path, kind, seconds):
    """The second 188 bytes of the track's unit at that time are lost."""
    zero, content = float(probe(path)["format"]["start_time"]), path.read_bytes()
    time, start = min(packets(path, kind), key=lambda packet: abs(packet[0] - zero - seconds))
    pid = int.from_bytes(content[start + 1 : start + 3]) & 0x1FFF
    places = range(start + 188, len(content), 188)
    lost = next(at for at in places if int.from_bytes(content[at + 1 : at + 3]) & 0x1FFF == pid)
    path.write_bytes(content[:lost] + content[lost + 188 :])
    return time - zero


@pytest.mark.parametrize(
    "codec", ["libx264", "mpeg2video", "libx265 -preset ultrafast -x265-params log-level=none"]
)
def test_a_lost_packet_is_survived_and_its_time_is_given(tmp_path, capsys, codec):
    source = tmp_path / "in.ts"
    ffmpeg(f"-f lavfi -i testsrc2=s=160x96:r=25:d=3 -g 25 -c:v {codec} -output_ts_offset 500", source)
    time = without_packet(source, "v", 1.4)
    summary = interpolate_video(source, tmp_path / "out.mp4", model="blend")
    assert len(frame_times(tmp_path / "out.mp4")) == 150
    assert summary.damage_times == pytest.approx([time], abs=0.25)
    assert f"damaged at {summary.damage_times[0]:.2f} s" in summary.notes[-1]
    assert_refused_when_strict(capsys, source, "damaged at 1.")
    interpolate(source, tmp_path / "later.mp4", "--start 2.1 --strict", model="blend")


@pytest.mark.parametrize("codec", ["aac", "ac3", "mp2"])
def test_sound_stays_in_step_after_a_lost_packet(tmp_path, codec):
    source = flash_and_beep(tmp_path / "in.ts", f"-c:a {codec}", seconds=4, hiss=0.02)
    time = without_packet(source, "a", 0.7)
    summary = interpolate_video(source, tmp_path / "out.mp4", model="blend")
    assert summary.damage_times == pytest.approx([time], abs=0.4)
    assert_in_step(tmp_path / "out.mp4", 1)


@pytest.mark.parametrize(
    "kind",
    [
        "mp4 -movflags faststart",
        "mp4 -movflags frag_keyframe",
        "mkv",
        "avi",
        "gif",
        "ts",
        "ts -c:v libx264",
        "ts -c:v libx265 -preset ultrafast -x265-params log-level=none",
        "flv",
        "y4m -pix_fmt yuv420p",
    ],
)
def test_a_truncated_file_is_used_up_to_its_last_whole_frame(moving, tmp_path, capsys, kind):
    suffix, _, options = kind.partition(" ")
    source = tmp_path / f"in.{suffix}"
    ffmpeg("-i", moving, "-g 1 -q:v 2", options, source)
    starts = [int(packet["pos"]) for packet in probe(source, "-show_packets")["packets"]]
    cut = (starts[7] + starts[8]) // 2
    source.write_bytes(source.read_bytes()[: starts[7] + 188 if suffix == "ts" else cut])
    output = interpolate(source, tmp_path / "out.mp4", "--fps 24")
    assert "truncated" in capsys.readouterr().err
    np.testing.assert_allclose(positions(read(output)), range(0, 42, 6), atol=1)
    assert_refused_when_strict(capsys, source, "truncated")


def test_a_scrap_after_the_end_costs_no_frame(broadcast, tmp_path, capsys):
    source = tmp_path / "in.ts"
    source.write_bytes(broadcast.read_bytes() + broadcast.read_bytes()[:100])
    output = interpolate(source, tmp_path / "out.mp4", model="blend")
    assert "truncated" in capsys.readouterr().err
    assert len(frame_times(output)) == 100
    assert_refused_when_strict(capsys, source, "truncated")


def test_an_mp4_without_its_index_is_refused(moving, tmp_path, capsys):
    source = tmp_path / "in.mp4"
    source.write_bytes(moving.read_bytes()[: moving.stat().st_size // 2])
    assert "truncated" in refusal(capsys, source, tmp_path / "out.mp4").partition("in.mp4")[2]
    assert list(tmp_path.iterdir()) == [source]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_damage_in_the_middle(tmp_path, capsys, suffix):
    source = tmp_path / f"in{suffix}"
    ffmpeg("-f lavfi -i testsrc2=s=160x96:r=25:d=3 -g 25 -bf 0", source)
    content, (time, start) = bytearray(source.read_bytes()), packets(source, "v")[35]
    content[start + 20 : start + 1500] = b"\xff" * 1480
    source.write_bytes(content)
    summary = interpolate_video(source, tmp_path / "out.mov", model="blend")
    assert len(frame_times(tmp_path / "out.mov")) == 150
    assert summary.damage_times == pytest.approx([time], abs=0.1)
    assert_refused_when_strict(capsys, source, "damaged at 1.")


def test_a_recording_that_begins_between_key_frames(tmp_path, capsys):
    source = flash_and_beep(tmp_path / "in.ts", "-g 20 -sc_threshold 0")
    source.write_bytes(source.read_bytes()[packets(source, "v")[5][1] :])
    output = interpolate(source, tmp_path / "out.mp4", "--strict", model="blend")
    assert "before the first key frame" in capsys.readouterr().err
    assert len(frame_times(output)) == 60
    assert_in_step(output, 1)


def test_a_dropout_that_ends_at_a_key_frame_is_no_seam(tmp_path):
    source = flash_and_beep(tmp_path / "in.ts", "-g 25 -bf 0 -an")
    starts, content = [start for _, start in packets(source, "v")], source.read_bytes()
    source.write_bytes(content[: starts[15]] + content[starts[25] :])
    assert interpolate_video(source, tmp_path / "out.mp4", model="blend").damage_times == pytest.approx(
        [0.56], abs=0.1
    )


def test_a_dropout_is_found_when_the_counters_agree(tmp_path):
    options = "-vf select='not(between(t,0.4,0.8))' -vsync vfr -af aselect='not(between(t,0.4,0.8))'"
    summary = interpolate_video(
        flash_and_beep(tmp_path / "in.ts", options), tmp_path / "out.mp4", model="blend"
    )
    assert summary.damage_times == pytest.approx([0.4], abs=0.15)
