from fractions import Fraction

import numpy as np
import pytest

from jaxvfi.errors import UserError
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.video.job import interpolate_video
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.source_frame import SourceFrame
from jaxvfi.video.retime.summary import Summary
from jaxvfi.video.retime.timeline import Timeline
from tests.video.tools import (
    LOSSLESS,
    Midpoint,
    assert_positions,
    ffmpeg,
    frame_times,
    interpolate,
    probe,
    rate,
    raw,
    read,
    sound,
    squares,
    video_stream,
    write,
)


def test_24_to_60_moves_evenly(tmp_path):
    source = write(tmp_path / "in.mp4", squares(range(0, 240, 5)))
    output = interpolate(source, tmp_path / "out.mp4", "--fps 60")
    assert rate(output) == 60
    assert_positions(read(output), np.minimum(2 * np.arange(120), 235))


@pytest.mark.parametrize("minutes", [1, pytest.param(10, marks=pytest.mark.slow)])
def test_flashes_stay_with_their_beeps(tmp_path, minutes):
    # Each event is at the start of frame 719, 2158, ... of the NTSC rate.
    period, first, seconds = 1439 * 1.001 / 24, 719 * 1.001 / 24, 60 * minutes
    frames = np.zeros((seconds * 24000 // 1001, 64, 64), np.uint8)
    frames[719::1439] = 255
    beeps = f"aevalsrc='sin(6000*t)*between(mod(t,{period}),{first},{first + 0.05})':s=8000:d={seconds}"
    options = ("-f lavfi -i", [beeps], LOSSLESS, "-c:a aac -aac_coder fast")
    source = write(tmp_path / "in.mp4", frames, *options, fps="24000/1001", pix_fmt="gray")
    output = interpolate(source, tmp_path / "out.mp4", "--fps 60", model="blend")

    assert (video_stream(output)["avg_frame_rate"], rate(output)) == ("60/1", 60)
    levels = np.frombuffer(raw(output, "gray"), np.uint8)[:: 64 * 64]
    loud = np.abs(sound(output)) > 0.3
    for minute in range(minutes):
        flash = np.argmax(levels[3600 * minute : 3600 * (minute + 1)]) / 60
        assert flash == pytest.approx(np.argmax(loud[480_000 * minute :]) / 8000, abs=1 / 60)


@pytest.mark.parametrize("fps", ["59.94", "60000/1001"])
def test_ntsc_rates(moving, tmp_path, fps):
    output = interpolate(moving, tmp_path / "out.mp4", f"--fps {fps}")
    assert rate(output) == Fraction(60000, 1001)
    assert len(frame_times(output)) == 30


def test_a_lower_rate_resamples(moving, tmp_path):
    output = interpolate(moving, tmp_path / "out.mp4", "--fps 16")
    assert float(video_stream(output)["duration"]) == 0.5
    assert_positions(read(output), range(0, 72, 9))


@pytest.mark.parametrize("count", [1, 2, 7])
def test_factor_holds_the_last_frame_and_leaves_source_frames_untouched(tmp_path, count):
    source = write(tmp_path / "in.mkv", squares(range(0, 6 * count, 6)), fps="24000/1001")
    output = interpolate(source, tmp_path / "out.mp4", "--factor 3 --quality 0")
    frames = read(output)
    assert rate(output) == Fraction(72000, 1001)
    assert_positions(frames, np.minimum(2 * np.arange(3 * count), 6 * (count - 1)))
    np.testing.assert_array_equal(frames[::3], read(source))


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_variable_rate_gives_steady_motion(tmp_path, suffix):
    keep = "select='not(eq(n,2)+eq(n,5)+eq(n,6)+eq(n,9))'"
    source = write(tmp_path / f"in{suffix}", squares(range(0, 48, 4)), "-vf", keep, "-vsync vfr", LOSSLESS)
    output = interpolate(source, tmp_path / "out.mp4", "--fps 48")
    assert_positions(read(output), np.minimum(2 * np.arange(24), 44))


@pytest.mark.parametrize(("suffix", "slowmo"), [(".mkv", 1), (".ts", 1), (".mkv", 2)])
def test_video_that_starts_after_its_sound(moving, tmp_path, suffix, slowmo):
    source, beep = tmp_path / f"in{suffix}", "aevalsrc='sin(6000*t)*between(t,0.5,0.6)':d=1"
    ffmpeg("-itsoffset 0.5 -i", moving, "-f lavfi -i", beep, "-c:v copy -c:a aac -output_ts_offset 7", source)
    output = interpolate(source, tmp_path / "out.mp4", f"--fps 48 --slowmo {slowmo}")
    times = frame_times(output)
    assert len(times) == 24 * slowmo
    assert times[0] == pytest.approx(np.argmax(np.abs(sound(output)) > 0.3) / 8000, abs=0.02 * slowmo)
    assert times[0] == pytest.approx(0.5 * slowmo, abs=0.03 * slowmo)


def test_joined_recordings_play_on(moving, tmp_path):
    part, source = tmp_path / "part.ts", tmp_path / "in.ts"
    ffmpeg("-stream_loop 3 -i", moving, "-f lavfi -i sine=d=2 -c:v copy -c:a aac", part)
    source.write_bytes(part.read_bytes() * 2)
    for slowmo in (1, 2):
        output = interpolate(source, tmp_path / f"{slowmo}.mp4", f"--slowmo {slowmo}", model="blend")
        assert len(frame_times(output)) == 96 * slowmo
        assert len(sound(output)) / 8000 / slowmo == pytest.approx(4, abs=0.12)


def test_a_clock_rate_is_not_taken_for_the_frame_rate(tmp_path):
    ffmpeg("-f lavfi -i color=s=720x480:r=30000/1001:d=0.1 -target ntsc-dv", tmp_path / "in.dv")
    output = interpolate(tmp_path / "in.dv", tmp_path / "out.mp4", model="blend")
    assert rate(output) == Fraction(60000, 1001)


def test_loop_returns_to_the_first_frame(tmp_path):
    source = write(tmp_path / "in.mp4", squares([0, 4, 8, 12, 16, 12, 8, 4]))
    output = interpolate(source, tmp_path / "out.mp4", "--factor 2 --loop")
    assert_positions(read(output), [*range(0, 16, 2), *range(16, 0, -2)])


@pytest.mark.parametrize("suffix", [".mp4", ".ts"])
def test_start_and_duration(tmp_path, suffix):
    beep = "aevalsrc='sin(6000*t)*between(t,1.25,1.3)':d=2"
    options = ("-f lavfi -i", beep, "-g 10 -crf 10 -pix_fmt yuv420p -c:v libx264 -c:a aac")
    source = write(tmp_path / f"in{suffix}", squares(range(0, 192, 4)), *options)
    output = interpolate(source, tmp_path / "out.mp4", "--start 0:01 --duration 0.5")
    assert_positions(read(output), range(96, 144, 2))
    assert np.argmax(np.abs(sound(output)) > 0.3) / 8000 == pytest.approx(0.25, abs=0.01)
    assert float(probe(output)["format"]["duration"]) == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("midpoint_only", [False, True])
def test_quarter_times(tmp_path, midpoint_only):
    source = write(tmp_path / "in.mp4", squares([0, 20]))
    model = Interpolator(Midpoint(), {}) if midpoint_only else "dis"
    summary = interpolate_video(source, tmp_path / "out.mp4", model=model, factor=4, quality=0)
    frames = read(tmp_path / "out.mp4")
    assert (summary.source_frames, summary.frames, summary.new_frames) == (2, 8, 3)
    assert_positions(frames[:5], [0, 5, 10, 15, 20], tolerance=1)
    np.testing.assert_array_equal(frames[[0, 4]], read(source))


def test_moments_follow_any_timestamps():
    rng = np.random.default_rng(0)
    for _ in range(50):
        times = np.cumsum([Fraction(int(gap), 600) for gap in rng.integers(5, 90, rng.integers(1, 12))])
        step, end = Fraction(1, int(rng.integers(5, 120))), times[-1] + Fraction(1, 30)
        frames = [SourceFrame(time, Fraction(1, 30), float(time)) for time in times]
        moments = list(
            Timeline(times[0], step, None).moments(
                frames, None, Timing.parse(cut_threshold=1, keep_repeats=True), Summary()
            )
        )
        shown = [moment.first + moment.t * (moment.last - moment.first) for moment in moments]
        wanted = [float(min(times[0] + index * step, times[-1])) for index in range(len(moments))]
        np.testing.assert_allclose(shown, wanted, atol=float(step) / 19)
        assert abs(len(moments) * step - (end - times[0])) <= step


@pytest.mark.parametrize(
    "options",
    [{"fps": 0}, {"fps": "1/0"}, {"fps": "nan"}, {"factor": "1e999"}, {"slowmo": -1}, {"start": "soon"}],
)
def test_bad_numbers_name_their_option(options):
    with pytest.raises(UserError, match=f"--{next(iter(options))} must be"):
        Timing.parse(**options)
