"""Joins, leaps and gaps: one clock for all tracks."""

import numpy as np
import pytest

from jaxvfi.video.reader import count_frames, read_rgb
from tests.video.tools import (
    assert_in_step,
    beep_times,
    ffmpeg,
    flash_and_beep,
    flash_times,
    frame_times,
    interpolate,
    joined,
    positions,
    probe,
    rate,
    read,
    refusal,
    squares,
    write,
)


def duration(path):
    return float(probe(path)["format"]["duration"])


@pytest.mark.parametrize(
    ("name", "options"),
    [("s.ts", ""), ("s.mpg", "-c:v mpeg2video -bf 2 -c:a mp2"), ("s.m2ts", "-c:a ac3")],
)
def test_every_frame_of_short_parts_is_used(tmp_path, capsys, name, options):
    part = flash_and_beep(tmp_path / name, options, seconds=0.8)
    source = joined(tmp_path / f"in{part.suffix}", part, part, part)
    output = interpolate(source, tmp_path / "out.mp4", "--strict", model="blend")
    assert "120 frames from 60" in capsys.readouterr().err
    assert_in_step(output, 3, by_stamps=False)
    assert len(list(read_rgb(source))) == count_frames(source) == 60


@pytest.mark.parametrize(
    ("sound_seconds", "name", "options"),
    [
        (1, "o.mp4", ""),
        (0.7, "o.mp4", ""),
        (0.7, "o.mkv", ""),
        (1.4, "o.mp4", ""),
        (1, "o.webm", "--factor 1"),
    ],
)
def test_all_tracks_take_the_same_jump(tmp_path, sound_seconds, name, options):
    part = flash_and_beep(tmp_path / "part.ts", seconds=1, sound_seconds=sound_seconds)
    output = interpolate(joined(tmp_path / "in.ts", *[part] * 20), tmp_path / name, options, model="blend")
    # The flash is on the first frame after its beep begins.
    np.testing.assert_allclose(
        flash_times(output) - beep_times(output, name != "o.mp4"), [0.02] * 20, atol=0.02
    )
    assert duration(output) == pytest.approx(20 * max(1, sound_seconds), abs=0.1 if sound_seconds <= 1 else 1)


def test_joined_matroska_files_are_used_whole_or_refused(tmp_path, capsys):
    part = flash_and_beep(tmp_path / "part.mkv", seconds=0.8)
    assert_in_step(interpolate(joined(tmp_path / "2.mkv", part, part), tmp_path / "2.mp4", model="blend"), 2)
    assert "all 3" in refusal(capsys, joined(tmp_path / "3.mkv", part, part, part), tmp_path / "3.mp4")


@pytest.mark.parametrize("order", [1, -1])
def test_a_leap_of_the_clock_is_closed(broadcast, tmp_path, order):
    ffmpeg("-i", broadcast, "-c copy -output_ts_offset 90", late := tmp_path / "late.ts")
    source = joined(tmp_path / "in.ts", *[broadcast, late][::order])
    output = interpolate(source, tmp_path / "out.mp4", model="blend")
    assert len(frame_times(output)) == 200
    assert_in_step(output, 2)
    excerpt = interpolate(source, tmp_path / "excerpt.mp4", "--start 2.5 --duration 1", model="blend")
    assert_in_step(excerpt, 1)
    assert flash_times(excerpt) == pytest.approx([0.5], abs=0.04)


def test_a_long_pause_under_unbroken_sound_is_no_leap(tmp_path):
    source = flash_and_beep(
        tmp_path / "in.ts", "-vf select='not(between(t,0.2,11.8))' -vsync vfr", seconds=24
    )
    assert_in_step(interpolate(source, tmp_path / "out.mp4", "--fps 25 --duration 13", model="blend"), 1)


def test_one_wrong_stamp_moves_nothing(broadcast, tmp_path):
    stray = "setts=pts=PTS+eq(N\\,10)*450000:dts=DTS"
    ffmpeg("-i", broadcast, "-c copy -bsf:v", stray, source := tmp_path / "in.ts")
    output = interpolate(source, tmp_path / "out.mp4", model="blend")
    assert len(frame_times(output)) == 100
    assert_in_step(output, 1)


@pytest.mark.parametrize("name", ["o.mkv", "o.mp4"])
def test_packets_shorter_than_a_tick_keep_their_pace(broadcast, tmp_path, name):
    ffmpeg("-i", broadcast, "-c:v copy -c:a truehd -strict -2 -ac 2", source := tmp_path / "in.mkv")
    output = interpolate(source, tmp_path / name, model="blend")
    assert_in_step(output, 1)
    assert duration(output) == pytest.approx(duration(source), abs=0.05)


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_screen_recording_keeps_its_length_and_its_usual_rate(tmp_path, suffix):
    ffmpeg(
        "-f lavfi -i testsrc2=s=160x96:r=30:d=2.4 -vf select='lt(n,9)+eq(n,38)+between(n,68,70)' -vsync vfr",
        "-x264-params b-adapt=0:scenecut=0:bframes=2",
        source := tmp_path / f"in{suffix}",
    )
    output = interpolate(source, tmp_path / "out.mp4", model="blend")
    assert (rate(output), len(frame_times(output))) == (60, 142)


@pytest.mark.parametrize(
    "seed", [*range(6), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(6, 30))]
)
def test_random_recordings_keep_their_count_motion_and_sync(tmp_path, seed):
    """A square moves at one speed through parts with their own clocks, each with a beep."""
    rng = np.random.default_rng(seed)
    film, video = [(24, 24), (25, 25), (24, 30), (25, 30), (15, 30), (30, 30)][seed % 6]
    new_rate, count, speed = int(rng.choice([48, 50, 60])), int(rng.integers(2, 4)), 2
    lead, sound_codec, parts, beeps = rng.uniform(-0.3, 0.3), rng.choice(["aac", "ac3", "mp2"]), [], []
    for index in range(count):
        filters = f"fps={video}"
        if film == video:
            lost = rng.integers(3, film - 6)
            filters += f",select='not(between(n,{lost},{lost + rng.integers(3)}))'"
        beeps.append(index + (beep := rng.uniform(0.35, 0.5)))
        when = f"between(t,{beep - lead},{beep - lead + 0.05})"
        tone = f"aevalsrc='{when}*sin(6283*t)':s=48000:d={rng.uniform(0.85, 1)}"
        frames = squares(speed * np.arange(index * film, (index + 1) * film))
        options = (
            f"-itsoffset {lead} -f lavfi -i",
            tone,
            "-vf",
            filters,
            "-vsync vfr -pix_fmt yuv420p -c:v libx264",
        )
        stamps = f"-output_ts_offset {rng.choice([1, 1, 500, 90_000]) + 30 * index * (seed % 2)}"
        codec = f"-crf 14 -preset veryfast -c:a {sound_codec}"
        parts.append(write(tmp_path / f"{index}.ts", frames, *options, codec, stamps, fps=film))
    name = rng.choice(["out.mp4", "out.mkv"])
    output = interpolate(joined(tmp_path / "in.ts", *parts), tmp_path / name, f"--fps {new_rate} --strict")

    times = np.array(frame_times(output))
    assert len(times) == count * new_rate
    wanted = speed * np.minimum(film * np.arange(len(times)) / new_rate, count * film - 1)
    np.testing.assert_allclose(positions(read(output)), wanted, atol=1)
    np.testing.assert_allclose(beep_times(output) - times[0], beeps, atol=1 / new_rate)
