"""Cuts and duplicates."""

import subprocess
import sys

import numpy as np
import pytest

from jaxvfi.video.reader import read_rgb
from jaxvfi.video.retime.cuts import mark_cuts, thumbnail
from tests.pictures import panning
from tests.video.tools import (
    HEIGHT,
    WIDTH,
    assert_positions,
    interpolate,
    read,
    squares,
    write,
)

COMPRESSED = "-c:v libx264 -crf 26 -pix_fmt yuv420p"


def shot(seed, speed=2, count=6):
    return panning(HEIGHT, WIDTH, range(0, speed * count, speed), seed)


def replaced(frames, index, frame):
    return [*frames[:index], frame, *frames[index + 1 :]]


def flat(level):
    return np.full((HEIGHT, WIDTH, 3), level, np.uint8)


def fade(count):
    return [
        (frame * gain).astype(np.uint8)
        for frame, gain in zip(shot(0, 2, count), np.linspace(1, 0, count), strict=True)
    ]


SEQUENCES = {
    "two shots": (shot(0) + shot(1), [6]),
    "a cut after the first frame and before the last": (shot(0)[:1] + shot(1) + shot(2)[:1], [1, 7]),
    "one frame of another shot": (replaced(shot(0), 3, shot(1)[0]), [3, 4]),
    "a cut to black": (shot(0) + [flat(0)] * 3, [6]),
    "two plain cards": ([flat(70)] * 3 + [flat(160)] * 3, [3]),
    "a fast pan": (shot(0, 60), []),
    "a sudden pan": (panning(HEIGHT, WIDTH, [0, 0, 0, 70, 70, 70]), []),
    "a fast object": (squares(range(0, 250, 50)), []),
    "a slow fade": (fade(20) + [flat(0)] * 2, []),
    "a quick fade out and in": (fade(5) + fade(5)[::-1], []),
    "a dissolve": (
        [
            (a * (1 - k / 5) + b * (k / 5)).astype(np.uint8)
            for k, (a, b) in enumerate(zip(shot(0), shot(1), strict=True))
        ],
        [],
    ),
    "a white flash": (replaced(shot(0), 3, flat(255)), []),
    "a bright flash": (replaced(shot(0), 3, np.minimum(shot(0)[3], 135) + 120), []),
}


def find_cuts(frames):
    return [index for index, (_, cut) in enumerate(mark_cuts(frames, thumbnail)) if cut]


@pytest.mark.parametrize("name", SEQUENCES)
def test_only_cuts_are_found(name):
    frames, cuts = SEQUENCES[name]
    assert find_cuts(frames) == cuts


def test_finding_cuts_needs_no_pyav():
    code = "import sys, jaxvfi.video.retime.cuts, jaxvfi.video.suffixes; sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.slow
def test_cuts_in_real_footage(shared_data):
    def cuts(path):
        return find_cuts(rgb for _, rgb in read_rgb(path))

    assert [cuts(path) for path in sorted((shared_data / "clips/val").iterdir())] == [[]] * 5
    assert cuts(next((shared_data / "clips/train/open").glob("*tears-of-steel*")))[:5] == [
        52,
        122,
        158,
        221,
        309,
    ]


def test_nothing_is_blended_across_a_cut(tmp_path, capsys):
    source = write(tmp_path / "in.mp4", shot(0) + shot(1))
    frames = read(interpolate(source, tmp_path / "out.mp4", "--factor 3 --quality 0"))
    assert "1 cut." in capsys.readouterr().err
    np.testing.assert_array_equal(frames[15:19], read(source)[[5, 5, 5, 6]])
    blended = read(interpolate(source, tmp_path / "all.mp4", "--factor 3 --quality 0 --cut-threshold 1"))
    assert (blended[16] != blended[15]).any()


@pytest.mark.parametrize("held", [2, 3])
def test_duplicates_become_even_steps(tmp_path, held):
    source = write(tmp_path / "in.mp4", squares(np.repeat(np.arange(8) * 4 * held, held)), COMPRESSED)
    output = interpolate(source, tmp_path / "out.mp4", "--factor 2 --dedup")
    assert_positions(read(output), np.minimum(2 * np.arange(16 * held), 28 * held), tolerance=0.8)


def test_duplicates_are_not_replaced_across_a_cut(tmp_path, capsys):
    source = write(tmp_path / "in.mp4", np.repeat(shot(0, 6, 3) + shot(1, 6, 3), 2, axis=0), COMPRESSED)
    frames = read(interpolate(source, tmp_path / "out.mp4", "--factor 2 --dedup --quality 0"))
    assert "1 cut, 4 duplicates" in capsys.readouterr().err
    np.testing.assert_array_equal(frames[[8, 10, 11, 12]], read(source)[[4, 5, 5, 6]])


@pytest.mark.parametrize("motion", ["a dot", "a dot beside motion on twos", "a faint pan", "a pause"])
def test_small_motion_and_pauses_are_kept(tmp_path, capsys, motion):
    frames = {
        "a faint pan": np.stack(shot(0, 1, 12)) // 8 + 100,
        "a pause": squares([0, 6, 12, 12, 12, 12, 12, 12, 12, 18, 24, 30]),
        "a dot": squares([0] * 12),
    }.get(motion, squares(np.repeat(range(0, 48, 8), 2)))
    if "dot" in motion:
        for index, frame in enumerate(frames):
            frame[30:36, 200 + index : 206 + index] = 140
    interpolate(write(tmp_path / "in.mp4", frames, COMPRESSED), tmp_path / "out.mp4", "--factor 1 --dedup")
    assert "12 frames from 12, 0 interpolated, 0 cuts." in capsys.readouterr().err
