"""Making test videos with the ffmpeg program, and judging results with it and with ffprobe."""

import json
import subprocess
from fractions import Fraction
from typing import ClassVar

import cv2
import numpy as np

from jaxvfi.cli.main import main
from jaxvfi.models.baselines import FlowBlend
from tests.pictures import texture

HEIGHT, WIDTH = 64, 320
LOSSLESS = "-c:v libx264 -qp 0 -preset ultrafast -pix_fmt yuv420p"


class Midpoint(FlowBlend):
    """Ignores t, as a model trained only on middle frames does."""

    midpoint_only: ClassVar[bool] = True

    def synthesize(self, frame0, frame1, encoded, t, train):
        return super().synthesize(frame0, frame1, encoded, t * 0 + 0.5, train)


def words(*arguments):
    """Strings are split at spaces; paths, and the items of lists, stay whole."""
    pieces = (a.split() if isinstance(a, str) else a if isinstance(a, list) else [a] for a in arguments)
    return [str(word) for piece in pieces for word in piece]


def ffmpeg(*arguments, stdin=b""):
    done = subprocess.run(words("ffmpeg -v error -y", *arguments), input=stdin, capture_output=True)
    assert done.returncode == 0 and not done.stderr, done.stderr.decode()
    return done.stdout


def probe(path, *arguments):
    command = words("ffprobe -v error -of json -show_format -show_streams -show_chapters", *arguments, path)
    return json.loads(
        subprocess.run(command, capture_output=True, check=True).stdout.decode(errors="replace")
    )


def video_stream(path):
    return probe(path, "-select_streams V:0")["streams"][0]


def frame_times(path):
    return sorted(float(p["pts_time"]) for p in probe(path, "-select_streams V:0 -show_packets")["packets"])


def rate(path):
    return Fraction(video_stream(path)["r_frame_rate"])


def write(path, frames, *options, fps=24, pix_fmt="rgb24"):
    height, width = frames[0].shape[:2]
    source = f"-f rawvideo -pix_fmt {pix_fmt} -s {width}x{height} -r {fps} -i -"
    ffmpeg(source, *(options or [LOSSLESS]), path, stdin=np.stack(frames).tobytes())
    return path


def raw(path, pix_fmt, *input_options):
    return ffmpeg(
        *input_options, "-i", path, f"-map 0:V:0 -vsync passthrough -f rawvideo -pix_fmt {pix_fmt} -"
    )


def read(path, shape=(HEIGHT, WIDTH), pix_fmt="rgb24", *input_options):
    channels = 4 if pix_fmt == "rgba" else 3
    return np.frombuffer(raw(path, pix_fmt, *input_options), np.uint8).reshape(-1, *shape, channels)


def sound(path, track=0):
    """Mono at 8 kHz, from time zero."""
    options = f"-map 0:a:{track} -af aresample=8000:async=1:first_pts=0 -ac 1 -f f32le -"
    return np.frombuffer(ffmpeg("-i", path, options), np.float32)


def interpolate(source, output, *options, model="dis"):
    assert main(words("interpolate", source, "-o", output, f"--model {model}", *options)) == 0
    return output


def refusal(capsys, source, output, *options):
    """The error of a command that must fail."""
    capsys.readouterr()
    assert main(words("interpolate", source, "-o", output, "--model blend", *options)) == 1
    *_, line = capsys.readouterr().err.strip().splitlines()
    assert line.startswith("error: ")
    return line


def squares(positions):
    """A bright textured square on a dark ground, with its left edge 16 pixels right of each position."""
    frames = np.full((len(positions), HEIGHT, WIDTH, 3), 20, np.uint8)
    for frame, position in zip(frames, positions, strict=True):
        frame[12:52, 16 + position : 56 + position] = 150 + texture(40, 40)[..., :1] // 3
    return frames


def positions(frames):
    """The inverse of `squares`. A square that was cross-faded, and not moved, fails."""
    cover = np.clip((frames[:, 24:40].mean(axis=(1, 3)) - 30) / 110, 0, 1)
    assert np.abs(cover.sum(axis=1) - 40).max() < 2
    return cover @ np.arange(cover.shape[1]) / cover.sum(axis=1) - 35.5


def assert_positions(frames, expected, tolerance=0.6):
    np.testing.assert_allclose(positions(frames), list(expected), atol=tolerance)


DOUBLED = np.minimum(3 * np.arange(24), 66)


def read_folder(folder):
    return np.stack([cv2.imread(str(path)) for path in sorted(folder.glob("*.png"))])


def flash_and_beep(path, *options, seconds=2, sound_seconds=None, hiss=0):
    """Both come half-way through."""
    when = f"between(t,{seconds / 2},{seconds / 2 + 0.1})"
    picture = f"color=black:s=64x48:r=25:d={seconds},drawbox=c=white:t=fill:enable='{when}'"
    beep = f"aevalsrc='{when}*sin(6283*t)+{hiss}*random(0)':s=48000:d={sound_seconds or seconds}"
    ffmpeg(
        "-f lavfi -i", picture, "-f lavfi -i", beep, "-c:v libx264 -c:a aac -aac_coder fast", *options, path
    )
    return path


def onsets(is_on, least_gap):
    indices = np.flatnonzero(is_on)
    return indices[np.diff(indices, prepend=-np.inf) > least_gap]


def flash_times(path):
    levels = read(path, (48, 64)).mean(axis=(1, 2, 3))
    return np.array(frame_times(path))[onsets(levels > 200, 1)]


def beep_times(path, by_stamps=True):
    """Without `by_stamps`, as heard in a player that plays one packet after another."""
    timing = "async=1:min_hard_comp=0.005:" if by_stamps else "min_comp=1:min_hard_comp=1000:"
    options = f"-map 0:a:0 -af aresample=8000:{timing}first_pts=0 -ac 1 -f f32le -"
    return onsets(np.abs(np.frombuffer(ffmpeg("-copyts -i", path, options), np.float32)) > 0.2, 400) / 8000


def assert_in_step(path, count, by_stamps=True, tolerance=0.021):
    flashes, beeps = flash_times(path), beep_times(path, by_stamps)
    assert len(flashes) == len(beeps) == count
    np.testing.assert_allclose(beeps, flashes, atol=tolerance)


def joined(path, *parts):
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    return path


def assert_even(frames, speed, tolerance=0.6):
    """Every step is `speed` pixels, but for the frames at the end, where the last picture is held."""
    places = positions(frames)
    moving = places[: np.argmax(places > places[-1] - tolerance / 2)]
    assert len(moving) > 0.8 * len(places)
    np.testing.assert_allclose(moving - moving[0], speed * np.arange(len(moving)), atol=tolerance)
