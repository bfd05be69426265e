import cv2
import numpy as np
import pytest

from tests.pictures import texture
from tests.video.tools import (
    LOSSLESS,
    assert_positions,
    ffmpeg,
    frame_times,
    interpolate,
    probe,
    rate,
    read,
    sound,
    squares,
    write,
)

TITLES = ['Director\'s "cut"; a=b [1]', "日本語, 100%"]
CHAPTERS = "[CHAPTER]\nTIMEBASE=1/1000\nSTART={}\nEND={}\ntitle={}\n"


@pytest.fixture(scope="module")
def film(tmp_path_factory):
    """One second at 30 fps, with two sound tracks, subtitles, chapters and a font."""
    folder = tmp_path_factory.mktemp("film")
    (folder / "s.srt").write_text("1\n00:00:00,200 --> 00:00:00,600\nHello\n")
    chapters = CHAPTERS.format(0, 500, "One") + CHAPTERS.format(500, 1000, "Two")
    (folder / "meta.txt").write_text(";FFMETADATA1\ntitle=A film\nmood=calm\n" + chapters)
    (folder / "font.ttf").write_bytes(b"\0\1\0\0 a font")
    return write(
        folder / "film.mkv",
        squares(range(0, 120, 4)),
        *("-f lavfi -i sine=440:d=1 -f lavfi -i sine=880:d=1:r=48000 -i", folder / "s.srt"),
        *("-i", folder / "meta.txt", "-map 0 -map 1 -map 2 -map 3 -map_metadata 4", LOSSLESS),
        "-c:a:0 flac -c:a:1 ac3 -c:s srt -disposition:a:0 0 -disposition:a:1 default",
        "-metadata:s:a:0 language=eng -metadata:s:a:1 language=jpn -metadata:s:s:0 language=fra",
        ["-metadata:s:a:0", f"title={TITLES[0]}", "-metadata:s:a:1", f"title={TITLES[1]}"],
        *("-attach", folder / "font.ttf", "-metadata:s:t mimetype=font/ttf"),
        fps=30,
    )


def tags(stream):
    return {key.lower(): value for key, value in stream["tags"].items()}


def cue(path):
    """The start, end and text of the only subtitle."""
    _, times, text = ffmpeg("-copyts -i", path, "-map 0:s -f srt -").decode().strip().splitlines()
    return *(float(time[6:].replace(",", ".")) for time in times.split(" --> ")), text


def chapters(path):
    return [(round(float(c["start_time"]), 1), tags(c)["title"]) for c in probe(path)["chapters"]]


def pitch(samples):
    return np.argmax(np.abs(np.fft.rfft(samples))) * 8000 / len(samples)


def test_everything_is_kept_in_order_and_not_encoded_again(film, tmp_path):
    output = interpolate(film, tmp_path / "out.mkv", "--fps 60")
    before, after = (probe(path, "-show_data_hash md5") for path in (film, output))

    def described(stream):
        names = [tags(stream).get(key) for key in ("language", "title", "filename", "mimetype")]
        return stream.get("codec_name"), stream["disposition"], stream.get("extradata_hash"), names

    assert list(map(described, after["streams"][1:])) == list(map(described, before["streams"][1:]))
    assert tags(after["format"]).items() >= {"title": "A film", "mood": "calm"}.items()
    assert chapters(output) == [(0, "One"), (0.5, "Two")]
    assert cue(output) == cue(film)
    for track in "01":
        assert len({ffmpeg("-i", path, f"-map 0:a:{track} -c copy -f md5 -") for path in (film, output)}) == 1


@pytest.mark.parametrize(
    ("suffix", "codecs"),
    [
        (".mp4", ["h264", "flac", "ac3", "mov_text"]),
        (".mov", ["h264", "aac", "ac3", "mov_text"]),
        (".webm", ["vp9", "opus", "opus", "webvtt"]),
        (".avi", ["h264", "ac3", "ac3"]),
    ],
)
def test_tracks_that_do_not_fit_are_converted_or_named_first(film, tmp_path, capsys, suffix, codecs):
    output = interpolate(film, tmp_path / f"out{suffix}", "--fps 60")
    before_first_frame = capsys.readouterr().err.partition("Interpolating")[0]
    streams = [stream for stream in probe(output)["streams"] if stream["codec_type"] != "data"]
    assert [stream["codec_name"] for stream in streams] == codecs
    assert "Left out: attachment track 4 ('font.ttf')" in before_first_frame
    assert "subtitle track 3 (subrip, fra)" in before_first_frame
    assert [pitch(sound(output, track)) for track in (0, 1)] == pytest.approx([440, 880], abs=3)
    assert_positions(read(output), np.minimum(2 * np.arange(60), 116))
    if suffix != ".avi":
        assert [tags(stream)["language"] for stream in streams[1:]] == ["eng", "jpn", "fra"]
        assert TITLES[0] in tags(streams[1]).values()
        assert tags(probe(output)["format"]).items() >= {"title": "A film", "mood": "calm"}.items()
        assert cue(output) == pytest.approx((0.2, 0.6, "Hello"), abs=0.02)
        assert chapters(output) == [(0, "One"), (0.5, "Two")]


@pytest.mark.parametrize("suffix", [".mkv", ".mp4"])
def test_slow_motion_retimes_every_track(film, tmp_path, suffix):
    output = interpolate(film, tmp_path / f"out{suffix}", "--slowmo 3")
    assert (rate(output), len(frame_times(output))) == (30, 90)
    samples = sound(output)
    assert len(samples) / 8000 == pytest.approx(3, abs=0.06)
    assert pitch(samples) == pytest.approx(440, abs=2)
    assert samples[int(2.8 * 8000) : int(2.85 * 8000)].std() > 0.05
    assert cue(output) == pytest.approx((0.6, 1.8, "Hello"), abs=0.05)
    assert chapters(output) == [(0, "One"), (1.5, "Two")]


def test_a_slowed_excerpt_cuts_every_track(film, tmp_path):
    output = interpolate(film, tmp_path / "out.mp4", "--start 0.4 --duration 0.3 --slowmo 2")
    assert len(frame_times(output)) == 18
    assert len(sound(output)) / 8000 == pytest.approx(0.6, abs=0.06)
    assert cue(output) == pytest.approx((0, 0.4, "Hello"), abs=0.08)
    assert chapters(output) == [(0, "One"), (0.2, "Two")]


def test_tracks_come_back_from_mp4(film, tmp_path, capsys):
    middle = interpolate(film, tmp_path / "middle.mp4", "--factor 1")
    capsys.readouterr()
    output = interpolate(middle, tmp_path / "out.mkv", "--factor 1")
    assert "Left out" not in capsys.readouterr().err
    assert [tags(stream)["title"] for stream in probe(output)["streams"][1:3]] == TITLES
    assert cue(output) == pytest.approx((0.2, 0.6, "Hello"), abs=0.02)
    assert chapters(output) == [(0, "One"), (0.5, "Two")]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_cover_art_is_kept_and_is_not_the_video(moving, tmp_path, suffix):
    cover, source = tmp_path / "cover.png", tmp_path / "in.mp4"
    cv2.imwrite(str(cover), texture(48, 48))
    ffmpeg("-i", cover, "-i", moving, "-map 0 -map 1 -c copy -disposition:v:0 attached_pic", source)
    output = interpolate(source, tmp_path / f"out{suffix}")
    assert_positions(read(output), np.minimum(3 * np.arange(24), 66))
    assert probe(output)["streams"][1]["disposition"]["attached_pic"]
    assert ffmpeg("-i", output, "-map 0:1 -c copy -f image2pipe -") == cover.read_bytes()


def test_tags_that_are_not_utf8(moving, tmp_path):
    source = tmp_path / "in.mkv"
    ffmpeg("-i", moving, "-c copy -metadata title=caf\udce9", source)
    assert tags(probe(interpolate(source, tmp_path / "out.mkv"))["format"])["title"].startswith("caf")
