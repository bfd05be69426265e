"""Film in video, steady repeats and pauses."""

import re
from fractions import Fraction

import numpy as np
import pytest

from jaxvfi.reporting import SILENT
from jaxvfi.video.job import interpolate_video
from jaxvfi.video.read.paths import open_source
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.pictures import pictures
from jaxvfi.video.retime.summary import Summary
from tests.video.tools import (
    LOSSLESS,
    assert_even,
    assert_positions,
    ffmpeg,
    frame_times,
    interpolate,
    positions,
    rate,
    read,
    squares,
    write,
)

FILM = "24000/1001"
COMPRESSED = "-c:v libx264 -crf 22 -g 11 -pix_fmt yuv420p"
INTERLACED = "-flags +ildct+ilme -c:v mpeg2video -q 2"


def film(count=40):
    return squares(range(0, 5 * count, 5))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("in.mpg", f"-vf telecine {INTERLACED} -top 1"),
        (
            "in.ts",
            f"-vf format=yuv420p,telecine=first_field=b:pattern=32,trim=start_frame=2 {INTERLACED} -top 0",
        ),
        ("unflagged.mp4", "-vf format=yuv420p,telecine,setfield=prog -c:v libx264 -crf 16"),
    ],
)
def test_hard_telecine_moves_evenly(tmp_path, capsys, name, options):
    source = write(tmp_path / name, film(), options, fps=FILM)
    output = interpolate(source, tmp_path / "out.mp4", "--fps 59.94")
    first_lines = capsys.readouterr().err.partition("Interpolating")[0]
    assert "3:2 pulldown" in first_lines and "deinterlaced" not in first_lines
    assert len(frame_times(output)) == 2 * len(read(source))
    assert_even(read(output), 2)


def test_the_frames_of_telecined_film_come_back_exactly(tmp_path):
    original = write(tmp_path / "film.mkv", film(16), fps=FILM)
    ffmpeg(
        "-i", original, "-vf telecine,setfield=tff -field_order tt -c:v ffv1", source := tmp_path / "in.mkv"
    )
    output = interpolate(source, tmp_path / "out.mkv", f"--fps {FILM}")
    np.testing.assert_array_equal(read(output), read(original))


def test_film_flagged_as_interlaced_is_woven(tmp_path):
    source = write(tmp_path / "in.mpg", film(20), INTERLACED, "-top 1", fps=25)
    assert_even(read(interpolate(source, tmp_path / "out.mp4")), 2.5)


def test_video_after_film_is_deinterlaced(tmp_path, capsys):
    parts = [
        write(tmp_path / "a.ts", film(16), f"-vf telecine {INTERLACED} -top 1", fps=FILM),
        write(
            tmp_path / "b.ts",
            squares(range(80, 160, 2)),
            f"-vf interlace=lowpass=0 {INTERLACED}",
            fps="60000/1001",
        ),
    ]
    (source := tmp_path / "in.ts").write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_even(read(interpolate(source, tmp_path / "out.mp4")), 2, tolerance=1)
    assert re.search("pulldown.*deinterlaced", capsys.readouterr().err, re.S)


def flag_pulldown(stream):
    """MPEG-2 of film, with the flags that make a player show three fields and two by turns."""
    content, first_of_group, count = bytearray(stream), 0, 0
    for match in re.finditer(rb"\x00\x00\x01[\x00\xb3\xb5\xb8]", stream):
        at, kind = match.end(), match[0][3]
        if kind == 0xB3:
            content[at + 3] = content[at + 3] & 0xF0 | 4  # The rate is 29.97.
        elif kind == 0xB8:
            first_of_group = count
        elif kind == 0:
            shown, count = first_of_group + (content[at] << 2 | content[at + 1] >> 6), count + 1
        elif content[at] >> 4 == 1:
            content[at + 1] &= ~8  # The sequence is not progressive.
        elif content[at] >> 4 == 8:
            content[at + 3] = content[at + 3] & ~0x82 | (0x82, 0, 0x02, 0x80)[shown % 4]
    return content


@pytest.mark.parametrize("suffix", [".m2v", ".vob", ".mkv"])
def test_soft_telecine_is_the_same_in_any_container(tmp_path, capsys, suffix):
    stream = write(tmp_path / "film.m2v", film(), "-q 2 -bf 2", fps=FILM)
    stream.write_bytes(flag_pulldown(stream.read_bytes()))
    ffmpeg("-fflags +genpts -i", stream, "-c copy", source := tmp_path / f"in{suffix}")
    output = interpolate(source, tmp_path / "out.mp4")
    assert "3:2 pulldown" in capsys.readouterr().err
    assert (rate(output), len(frame_times(output))) == (Fraction(60000, 1001), 100)
    assert_even(read(output), 2, tolerance=0.4)


@pytest.mark.parametrize(
    ("pictures", "frames", "skipped"),
    [(24, 30, 0), (24, 30, 3), (30, 60, 1), (25, 30, 0), (24, 60, 0), (8, 24, 0), (25, 60, 0)],
)
def test_a_steady_pattern_of_repeats_moves_evenly(tmp_path, capsys, pictures, frames, skipped):
    padding = f"-vf fps={frames},trim=start_frame={skipped},setpts=PTS-STARTPTS"
    source = write(tmp_path / "in.mp4", film(30), padding, COMPRESSED, fps=pictures)
    output = interpolate(source, tmp_path / "out.mp4")
    assert (
        f"{pictures} pictures a second in {frames} frames"
        in capsys.readouterr().err.partition("Interpolating")[0]
    )
    assert len(frame_times(output)) == 2 * len(frame_times(source))
    assert_even(read(output), 5 * pictures / frames / 2)


def test_one_repeat_a_second(tmp_path):
    source = write(tmp_path / "in.mp4", squares(range(0, 252, 3)), "-vf fps=25", COMPRESSED)
    assert_even(read(interpolate(source, tmp_path / "out.mp4", "--fps 48")), 1.5)


def test_a_pattern_is_found_again_after_an_edit(tmp_path):
    shown = np.concatenate([np.arange(23) * 4 // 5, 18 + (np.arange(25) + 1) * 4 // 5])
    source = write(tmp_path / "in.mp4", squares(5 * shown), COMPRESSED, fps=30)
    steps = np.diff(positions(read(interpolate(source, tmp_path / "out.mp4"))))[:-4]
    assert np.median(steps) == pytest.approx(2, abs=0.1) and steps.min() > 1.2 and steps.max() < 3.5


def test_keep_repeats(tmp_path, capsys):
    source = write(tmp_path / "in.mp4", film(16), "-vf fps=30", LOSSLESS)
    output = interpolate(source, tmp_path / "out.mp4", "--keep-repeats --quality 0")
    assert "pattern" not in capsys.readouterr().err
    np.testing.assert_array_equal(read(output)[::2], read(source))


def test_dedup_takes_uneven_drawings_whose_repeats_differ_by_a_level(tmp_path):
    holds = [3, 3, 2, 3, 1, 2, 3, 4, 2, 1]
    starts = np.cumsum([0, *holds[:-1]])
    frames = squares(np.repeat(4 * starts, holds))
    frames[(starts + 2)[np.array(holds) > 2]] += 1
    output = interpolate(write(tmp_path / "in.mp4", frames), tmp_path / "out.mp4", "--dedup --factor 1")
    assert_positions(read(output), 4 * np.arange(24))


def test_a_pause_is_held(tmp_path):
    frames = squares([0, 4, 8, 12, *[12] * 30, 24, 28, 32])
    source = write(
        tmp_path / "in.mp4", frames, "-vf select='not(between(n,4,33))' -vsync vfr", LOSSLESS, fps=30
    )
    summary = interpolate_video(source, tmp_path / "out.mp4", model="dis")
    assert_positions(read(tmp_path / "out.mp4"), [*range(0, 12, 2), *[12] * 61, 18, 24, 26, 28, 30, 32, 32])
    assert summary.pause_times == [0.1]


@pytest.mark.slow
def test_ordinary_footage_has_no_pattern(shared_data):
    timing = Timing.parse(cut_threshold=1)
    for path in sorted((shared_data / "clips/val").iterdir()):
        source, summary = open_source([path], timing, SILENT), Summary()
        found = pictures(source.read(), source.picture.layout, timing, summary, source.zero)
        assert not any(picture.repeats for picture in found) and not summary.notes, path.name
