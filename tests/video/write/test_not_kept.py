"""What a file says of itself is kept, or named."""

import struct
from fractions import Fraction

import numpy as np
import pytest

from jaxvfi.video.job import interpolate_video
from jaxvfi.video.write.tracks.timecode import moved_timecode
from tests.video.tools import ffmpeg, interpolate, probe, read, refusal, video_stream


def notes(source, output, **options):
    return "\n".join(interpolate_video(source, output, model="blend", **options).notes)


def with_box(source, target, box):
    """One more box in the video's sample description. The index must follow the frames."""
    content = bytearray(source.read_bytes())
    at = content.rindex(b"moov") - 4
    for name in (b"moov", b"trak", b"mdia", b"minf", b"stbl", b"stsd", b"avc1"):
        at = content.index(name, at) - 4
        content[at : at + 4] = (size := int.from_bytes(content[at : at + 4]) + len(box) + 4).to_bytes(4)
    end = at + size - len(box) - 4
    target.write_bytes(content[:end] + (len(box) + 4).to_bytes(4) + box + content[end:])
    return target


@pytest.mark.parametrize("name", ["o.mp4", "o.mkv", "o.mov", "o.webm", "o.avi", "o.gif", "o"])
def test_a_plain_video_loses_nothing(moving, tmp_path, name):
    assert notes(moving, tmp_path / name) == ""


@pytest.mark.parametrize(
    ("options", "location"), [("-chroma_sample_location topleft", "topleft"), ("-c:v mjpeg", "center")]
)
@pytest.mark.parametrize("name", ["o.mp4", "o.webm"])
def test_the_chroma_location_is_kept(moving, tmp_path, options, location, name):
    ffmpeg("-i", moving, options, source := tmp_path / "in.mkv")
    assert video_stream(interpolate(source, tmp_path / name, model="blend"))["chroma_location"] == location


def test_a_clean_aperture_is_applied(moving, tmp_path):
    source = with_box(moving, tmp_path / "in.mov", b"clap" + struct.pack(">8i", 300, 1, 48, 1, 2, 1, 0, 1))
    assert "Cropped to 300x48" in notes(source, tmp_path / "out.mp4", quality=0)
    np.testing.assert_array_equal(read(tmp_path / "out.mp4", (48, 300))[::2], read(moving)[:, 8:56, 12:312])


def test_stereo_is_kept_or_named(moving, tmp_path):
    ffmpeg("-i", moving, "-c copy -metadata:s:v stereo_mode=left_right", source := tmp_path / "in.mkv")
    assert notes(source, tmp_path / "out.mp4") == notes(source, tmp_path / "out.webm") == ""
    assert "Stereo 3D" in str(probe(tmp_path / "out.mp4", "-show_frames"))
    assert "stereo 3D" in notes(source, tmp_path / "out.mov", codec="prores")


@pytest.mark.parametrize(("profile", "compatibility"), [(5, 0), (8, 1)])
def test_dolby_vision(moving, tmp_path, capsys, profile, compatibility):
    record = struct.pack(">BBHB19x", 1, 0, profile << 9 | 6 << 3 | 0b101, compatibility << 4)
    source = with_box(moving, tmp_path / "in.mp4", b"dvcC" + record)
    if compatibility:
        assert "Dolby Vision metadata" in notes(source, tmp_path / "out.mp4")
    else:
        assert "Dolby Vision profile 5" in refusal(capsys, source, tmp_path / "out.mp4")


def test_tags_and_flags_that_do_not_arrive_are_named(moving, tmp_path):
    tagging = "-metadata:s:v lens=wide -metadata mood=calm -disposition:a visual_impaired"
    ffmpeg("-i", moving, "-f lavfi -i sine=d=0.5 -c:v copy -c:a ac3", tagging, source := tmp_path / "in.mkv")
    assert notes(source, tmp_path / "out.mkv") == ""
    lost = notes(source, tmp_path / "out.avi")
    assert all(name in lost for name in ("'LENS'", "'MOOD'", "visual_impaired"))
    lost = notes(source, tmp_path / "out.gif")
    assert all(name in lost for name in ("'LENS'", "'MOOD'", "audio track 1"))


@pytest.mark.parametrize(
    ("rate", "timecode", "options", "wanted"),
    [
        ("24", "01:00:00:00", "o.mov --start 0.25", "01:00:00:12"),
        ("25", "01:00:00:20", "o.mp4 --fps 60", "01:00:00:48"),
        ("30000/1001", "01:00:00;15", "o.mov --fps 50", "01:00:00:25"),
        ("30000/1001", "00:00:59;25", "o.mov --start 0.19", "00:01:00;06"),
        ("25", "10:00:00:05", "o.mkv", "10:00:00:10"),
    ],
)
def test_the_timecode_names_the_same_moment(moving, tmp_path, rate, timecode, options, wanted):
    ffmpeg("-i", moving, f"-r {rate} -timecode {timecode}", source := tmp_path / "in.mov")
    name, _, rest = options.partition(" ")
    tags = video_stream(interpolate(source, tmp_path / name, rest, model="blend"))["tags"]
    assert tags.get("timecode", tags.get("TIMECODE")) == wanted


def test_an_hour_of_drop_frame_timecode_is_an_hour():
    rate = Fraction(30000, 1001)
    assert moved_timecode("00:00:00;00", rate, 107_892 / rate, rate) == "01:00:00;00"


@pytest.mark.parametrize(
    ("layout", "options", "changes"),
    [
        ("quad", "o.webm", False),
        ("quad", "o.mp4 --slowmo 2", False),
        ("4.0", "o.webm", True),
        ("2.1", "o.webm", True),
        ("2.1", "o.mp4 --slowmo 2", None),
        ("5.1(side)", "o.mp4 --slowmo 2", False),
        ("hexadecagonal", "o.mp4", None),
        ("hexadecagonal", "o.mov --slowmo 2", None),
        ("hexadecagonal", "o.webm", None),
    ],
)
def test_no_channel_is_merged(moving, tmp_path, capsys, layout, options, changes):
    count = {"2.1": 3, "5.1(side)": 6, "hexadecagonal": 16}.get(layout, 4)
    # The encoders keep only low notes in the channel for bass.
    pitches = [
        100 if index == {"2.1": 2, "5.1(side)": 3}.get(layout) else 300 + 100 * index
        for index in range(count)
    ]
    tones = "|".join(f"0.3*sin(2*PI*{pitch}*t)" for pitch in pitches)
    source = tmp_path / ("in.mkv" if layout in ("quad", "5.1(side)") else "in.mov")
    codec = "flac" if source.suffix == ".mkv" else "pcm_s16le"
    ffmpeg(
        "-i",
        moving,
        "-f lavfi -i",
        f"aevalsrc={tones}:c={layout}:s=48000:d=0.5",
        "-c:v copy -c:a",
        codec,
        source,
    )
    name, _, rest = options.partition(" ")
    output = interpolate(source, tmp_path / name, rest, model="blend")
    stream = probe(output, "-select_streams a")["streams"][0]
    samples = np.frombuffer(ffmpeg("-i", output, "-vn -f f32le -"), np.float32).reshape(
        -1, stream["channels"]
    )
    spectra = np.abs(np.fft.rfft(samples[4800:14400] * np.hanning(9600)[:, None], axis=0))[
        np.array(pitches) // 5
    ]
    is_heard = spectra > spectra.max() / 8
    assert (is_heard.sum(axis=1) == 1).all() and is_heard.sum(axis=0).max() == 1
    is_named = "layout" in capsys.readouterr().err
    assert is_named or stream.get("channel_layout", layout).replace("(side)", "") == layout.replace(
        "(side)", ""
    )
    assert changes in (None, is_named)
