"""Speed ramps and motion blur."""

import numpy as np
import pytest
from scipy.integrate import quad

from jaxvfi.errors import UserError
from jaxvfi.video.frames import interpolate_frames
from jaxvfi.video.job import interpolate_video
from jaxvfi.video.retime.options import Timing
from tests.video.test_job import Interrupter
from tests.video.tools import (
    LOSSLESS,
    beep_times,
    frame_times,
    interpolate,
    positions,
    probe,
    rate,
    read,
    sound,
    squares,
    write,
)


def elapsed(time):
    """Along 0.25=2,0.75=0.25."""

    def slowness(time):
        share = np.clip((time - 0.25) / 0.5, 0, 1)
        return 1 / (2 - 1.75 * share**2 * (3 - 2 * share))

    return quad(slowness, 0, time)[0]


def test_every_track_follows_a_ramp(tmp_path):
    (tmp_path / "s.srt").write_text("1\n00:00:00,500 --> 00:00:00,900\nHello\n")
    (tmp_path / "meta.txt").write_text(";FFMETADATA1\n[CHAPTER]\nTIMEBASE=1/10\nSTART=0\nEND=8\ntitle=One\n")
    beeps = "aevalsrc='sin(2*PI*880*t)*(between(t,0.15,0.2)+between(t,0.5,0.55)+between(t,0.9,0.95))':d=1"
    inputs = ("-f lavfi -i", beeps, "-i", tmp_path / "s.srt", "-i", tmp_path / "meta.txt", "-map_chapters 3")
    source = write(tmp_path / "in.mkv", squares(range(0, 240, 8)), *inputs, LOSSLESS, "-c:a flac", fps=30)
    output = interpolate(source, tmp_path / "out.mp4", "--speed 0.25=2,0.75=0.25")

    assert (rate(output), len(frame_times(output))) == (30, round(30 * elapsed(1)))
    shown = [elapsed(place / 240) for place in positions(read(output))[:-4]]
    np.testing.assert_allclose(shown, np.arange(len(shown)) / 30, atol=0.012)
    # Within half a frame of the source, which lasts longer where it is slow.
    for heard, time in zip(beep_times(output), (0.15, 0.5, 0.9), strict=True):
        assert elapsed(time - 1 / 60) < heard < elapsed(time + 1 / 60)
    samples = sound(output)
    assert len(samples) / 8000 == pytest.approx(elapsed(1), abs=0.03)
    assert np.argmax(np.abs(np.fft.rfft(samples))) * 8000 / len(samples) == pytest.approx(880, abs=5)
    (cue,) = [
        one for one in probe(output, "-select_streams s -show_packets")["packets"] if int(one["size"]) > 2
    ]
    assert float(cue["pts_time"]) == pytest.approx(elapsed(0.5), abs=0.002)
    assert float(probe(output)["chapters"][0]["end_time"]) == pytest.approx(elapsed(0.8), abs=0.002)


@pytest.mark.parametrize("speed", ["0=0", "1,2", "0=1,0=2", "x=1", ""])
def test_bad_speeds(speed):
    with pytest.raises(UserError, match="--speed must be"):
        Timing.parse(speed=speed)


def light(frames):
    return ((frames / 255 + 0.055) / 1.055) ** 2.4


@pytest.mark.parametrize("degrees", [180, 360])
def test_blur_is_a_smooth_streak_of_the_right_length_in_linear_light(tmp_path, degrees):
    source = write(tmp_path / "in.mp4", squares(range(0, 100, 20)))
    output = interpolate(source, tmp_path / "out.mp4", f"--factor 1 --shutter {degrees} --quality 0")
    frames, reach = read(output), degrees // 36
    assert len(frames) == 5
    sharp = light(squares(range(40 - reach, 40 + reach + 1)))[:, 16:48].mean(axis=(1, 3))
    wanted = np.trapezoid(sharp, axis=0) / (2 * reach)
    np.testing.assert_allclose(light(frames[2, 16:48]).mean(axis=(0, 2)), wanted, atol=0.035)


def test_blur_never_crosses_a_cut():
    frames = [np.full((32, 32, 3), level, np.uint8) for level in [30] * 4 + [220] * 4]
    shown = [frame for _, frame in interpolate_frames(frames, model="blend", factor="1.3", shutter=360)]
    assert [set(frame.flat) for frame in shown] == [{30}] * 6 + [{220}] * 4


def test_a_ramp_with_blur_resumes_to_the_same_frames(moving, tmp_path):
    options = {"model": "blend", "speed": {0: 0.2, 0.3: 0.05}, "shutter": 180, "fps": 25}
    with pytest.raises(KeyboardInterrupt):
        interpolate_video(moving, tmp_path / "out.mp4", reporter=Interrupter(), **options)
    assert interpolate_video(moving, tmp_path / "out.mp4", **options).reused_frames == 120
    interpolate_video(moving, tmp_path / "whole.mp4", **options)
    np.testing.assert_array_equal(read(tmp_path / "out.mp4"), read(tmp_path / "whole.mp4"))


@pytest.mark.parametrize(
    "options", [{"loop": True}, {"speed": 5}, {"fps": 7}, {"duration": 0.3}, {"factor": 3}]
)
def test_blur_leaves_the_number_of_frames(options):
    frames = squares(range(12))[:, :32, :32]
    sharp, blurred = (
        list(interpolate_frames(frames, model="blend", shutter=angle, **options)) for angle in (0, 360)
    )
    assert len(sharp) == len(blurred)
