"""Standard input and output."""

import io
import subprocess
import sys

import numpy as np
import pytest

from jaxvfi.cli.main import main
from tests.video.tools import (
    DOUBLED,
    assert_in_step,
    assert_positions,
    ffmpeg,
    frame_times,
    probe,
    rate,
    read,
    video_stream,
    words,
)


@pytest.fixture
def piped(monkeypatch, tmp_path):
    def run(content, *arguments):
        """Returns a file with what was written to standard output."""
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
            patch.setattr(sys, "stdout", io.TextIOWrapper(written := io.BytesIO()))
            assert main(words("interpolate --model dis", *arguments)) == 0
            (tmp_path / "stream").write_bytes(written.getvalue())
        return tmp_path / "stream"

    return run


def test_y4m_in_and_out(moving, piped):
    stream = piped(ffmpeg("-i", moving, "-vf setsar=4/3 -f yuv4mpegpipe -"), "- -o -")
    assert (probe(stream)["format"]["format_name"], rate(stream)) == ("yuv4mpegpipe", 48)
    assert video_stream(stream)["sample_aspect_ratio"] == "4:3"
    assert_positions(read(stream), DOUBLED)
    np.testing.assert_array_equal(read(stream)[::2], read(moving))


def test_deep_y4m(moving, piped):
    stream = piped(
        ffmpeg("-i", moving, "-pix_fmt yuv422p10le -strict -1 -f yuv4mpegpipe -"), "- -o - --start 0.25"
    )
    assert video_stream(stream)["pix_fmt"] == "yuv422p10le"
    assert_positions(read(stream), DOUBLED[12:])


@pytest.mark.parametrize(
    ("muxer", "options"),
    [
        ("nut -c:v rawvideo -c:a pcm_s16le", ""),
        ("matroska -c:v copy -c:a ac3", ""),
        ("nut -c:v copy -c:a flac", "--speed 0.5 --format matroska"),
    ],
)
def test_sound_goes_through(broadcast, piped, muxer, options):
    stream = piped(ffmpeg("-i", broadcast, "-f", muxer, "-"), "- -o - --fps 50", options)
    assert ("matroska" if options else muxer.split()[0]) in probe(stream)["format"]["format_name"]
    assert_in_step(stream, 1, tolerance=0.04 if options else 0.021)


def test_a_pipe_at_one_end(broadcast, piped, tmp_path):
    assert_in_step(piped(b"", broadcast, "-o -"), 1)
    content = ffmpeg("-i", broadcast, "-c:v copy -c:a ac3 -f matroska -")
    assert not piped(content, "- -o", tmp_path / "out.mp4").read_bytes()
    assert len(frame_times(tmp_path / "out.mp4")) == 100
    assert_in_step(tmp_path / "out.mp4", 1)
    piped(ffmpeg("-i", broadcast, "-f yuv4mpegpipe -"), "- --duration 0.2 -o", tmp_path / "frames")
    assert len(list((tmp_path / "frames").iterdir())) == 10


@pytest.mark.slow
def test_an_endless_pipe_ends_quietly_when_its_reader_leaves():
    maker = (
        "ffmpeg -v quiet -f lavfi -i testsrc2=s=160x96 -f lavfi -i sine -c:v rawvideo -c:a pcm_s16le -f nut -"
    )
    command = words([sys.executable], "-m jaxvfi interpolate - -o - --model blend")
    with subprocess.Popen(maker.split(), stdout=subprocess.PIPE) as source:
        job = subprocess.Popen(command, stdin=source.stdout, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
        source.stdout.close()
        assert len(job.stdout.read(2_000_000)) == 2_000_000
        job.stdout.close()
        messages = job.stderr.read().decode()
    assert job.wait() == 0
    assert not any(word in messages.lower() for word in ("error", "traceback", "pipe"))


@pytest.mark.slow
def test_memory_does_not_grow_with_the_length_of_a_pipe():
    def peak_megabytes(seconds):
        maker = f"ffmpeg -v error -f lavfi -i testsrc2=s=320x180 -f lavfi -i sine -t {seconds} -c:v rawvideo"
        line = f'{maker} -c:a pcm_s16le -f nut - | "$0" -m jaxvfi interpolate - -o - --model blend >/dev/null'
        measure = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:])"
        measure += "; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        return (
            int(subprocess.check_output([sys.executable, "-c", measure, "sh", "-c", line, sys.executable]))
            / 1024
        )

    # The longer input alone is 130 MB.
    assert peak_megabytes(6) + 30 > peak_megabytes(60)
