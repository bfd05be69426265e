"""Long jobs: interruption, memory and devices."""

import itertools
import os
import shutil
import signal
import subprocess
import sys
import threading

import jax
import numpy as np
import pytest

from jaxvfi import compiling
from jaxvfi.reporting import Reporter
from jaxvfi.video.frames import interpolate_frames
from jaxvfi.video.job import interpolate_video
from jaxvfi.video.write.encoding import VideoEncoder
from tests.video.tools import (
    LOSSLESS,
    ffmpeg,
    frame_times,
    interpolate,
    read,
    refusal,
    squares,
    words,
    write,
)

KILLED_JOB = """
import os, signal, sys
from jaxvfi.reporting import Reporter
from jaxvfi.video.job import interpolate_video

class Killer(Reporter):
    def progress(self, task, done, total, note=""):
        if done == 150:
            os.kill(os.getpid(), signal.SIGKILL)

interpolate_video(*sys.argv[1:], model="dis", slowmo=21, reporter=Killer())
"""


class Interrupter(Reporter):
    def progress(self, task, done, total, note=""):
        if done == 130:
            raise KeyboardInterrupt


@pytest.mark.slow
def test_a_killed_job_resumes_to_the_same_frames(moving, tmp_path, capsys):
    output = tmp_path / "out.mp4"
    assert subprocess.run([sys.executable, "-c", KILLED_JOB, moving, output]).returncode == -signal.SIGKILL
    assert not output.exists()
    interpolate(moving, output, "--slowmo 21")
    assert "120 finished frames are reused" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [output]
    np.testing.assert_array_equal(
        read(output), read(interpolate(moving, tmp_path / "whole.mp4", "--slowmo 21"))
    )


@pytest.mark.parametrize(
    ("suffix", "codec"),
    [
        (".mp4", None),
        (".gif", None),
        *(pytest.param(".mp4", codec, marks=pytest.mark.slow) for codec in ("hevc", "vp9", "av1")),
    ],
)
def test_an_interrupted_job_resumes_to_the_same_frames(moving, tmp_path, suffix, codec):
    output, whole = tmp_path / f"out{suffix}", tmp_path / f"whole{suffix}"
    options = {"model": "blend", "fps": 25, "slowmo": "19.36", "codec": codec}
    with pytest.raises(KeyboardInterrupt):
        interpolate_video(moving, output, reporter=Interrupter(), **options)
    summary = interpolate_video(moving, output, **options)
    interpolate_video(moving, whole, **options)
    assert (summary.frames, summary.reused_frames) == (242, 130 if suffix == ".gif" else 120)
    np.testing.assert_array_equal(read(output), read(whole))
    np.testing.assert_allclose(frame_times(output), np.arange(242) / 25, atol=1e-3)


def test_an_interrupted_encoder_is_drained_before_it_is_closed(moving, tmp_path, monkeypatch):
    """Closing x265 with frames inside it hangs about once in a hundred times."""
    contexts, real_open = [], VideoEncoder.open
    monkeypatch.setattr(VideoEncoder, "open", lambda self: contexts.append(real_open(self)) or contexts[-1])
    with pytest.raises(KeyboardInterrupt):
        interpolate_video(moving, tmp_path / "out.mp4", model="blend", factor=12, reporter=Interrupter())
    with pytest.raises(EOFError):
        contexts[-1].encode(None)


def test_changed_options_and_input_are_named(moving, tmp_path, capsys):
    source, output = shutil.copy(moving, tmp_path / "in.mp4"), tmp_path / "out.mp4"
    with pytest.raises(KeyboardInterrupt):
        interpolate_video(source, output, model="blend", factor=12, reporter=Interrupter())
    assert "--factor was 12, and is now 3" in refusal(capsys, source, output, "--factor 3")
    assert "--model was blend" in refusal(capsys, source, output, "--factor 12 --model dis")
    write(source, squares([0, 6]))
    assert "the input was in.mp4" in refusal(capsys, source, output, "--factor 12")
    assert len(frame_times(interpolate(source, output, "--factor 12 --overwrite"))) == 24


def test_two_runs_cannot_share_an_output(moving, tmp_path, capsys):
    class Rival(Reporter):
        def say(self, message):
            lines.append(refusal(capsys, moving, tmp_path / "out.mp4"))

    lines = []
    interpolate_video(moving, tmp_path / "out.mp4", model="blend", reporter=Rival())
    assert "another run is writing it" in lines[0]
    assert len(frame_times(tmp_path / "out.mp4")) == 24


def test_frames_made_side_by_side_are_those_made_one_by_one(monkeypatch):
    def frames(cores):
        monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: cores)
        return [frame for _, frame in interpolate_frames(squares(range(0, 48, 6)), model="dis", slowmo=3)]

    np.testing.assert_array_equal(frames(16), frames(1))


@pytest.mark.parametrize("cores", [1, 64])
def test_the_iterator_reads_little_ahead_and_stops_its_threads(cores, monkeypatch):
    monkeypatch.setattr("cv2.getNumberOfCPUs", lambda: cores)
    taken, threads = itertools.count(), threading.active_count()
    endless = (squares([next(taken) % 50])[0] for _ in itertools.count())
    frames = interpolate_frames(endless, model="blend")
    assert len(list(itertools.islice(frames, 40))) == 40
    frames.close()
    assert next(taken) < 20 + 40
    assert threading.active_count() == threads


def test_a_new_time_compiles_nothing(moving, tmp_path):
    interpolate(moving, tmp_path / "a.mp4")
    programs = {key: program._cache_size() for key, program in compiling._kept.items()}
    interpolate(moving, tmp_path / "b.mp4", "--fps 59.94")
    assert {key: program._cache_size() for key, program in compiling._kept.items()} == programs


def command(*arguments):
    return words([sys.executable], "-m jaxvfi interpolate", *arguments)


@pytest.mark.slow
def test_memory_does_not_grow_with_length(tmp_path):
    def peak_megabytes(count):
        source = tmp_path / f"{count}.mp4"
        ffmpeg(f"-f lavfi -i testsrc2=s=320x180 -frames {count}", LOSSLESS, source)
        # A process inherits the peak of its parent, so a small one stands between.
        measure = "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:])"
        measure += "; print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
        run = command(source, "-o", tmp_path / f"{count}.mkv", "--model blend --preset ultrafast")
        return int(subprocess.check_output([sys.executable, "-c", measure, *run])) / 1024

    # The 2,000 frames alone are 170 MB.
    assert peak_megabytes(200) + 30 > peak_megabytes(2000)


@pytest.mark.slow
def test_several_devices_give_the_same_frames(moving, tmp_path):
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "3"}
    run = command(moving, "-o", tmp_path / "three.mp4", "--model dis --fps 60")
    assert "on 3 x CPU" in subprocess.run(run, env=environment, capture_output=True, text=True).stderr
    one = interpolate(moving, tmp_path / "one.mp4", "--fps 60")
    np.testing.assert_array_equal(read(tmp_path / "three.mp4"), read(one))


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="an accelerator is in use")
def test_an_unused_gpu_is_pointed_out(moving, tmp_path, capsys, monkeypatch):
    (tmp_path / "nvidia-smi").touch(mode=0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    interpolate(moving, tmp_path / "out.mp4")
    first_line = capsys.readouterr().err.splitlines()[0]
    assert first_line.startswith("Model dis on") and "CPU" in first_line and "jax[cuda12]" in first_line


def test_help_imports_nothing_heavy():
    code = "import sys, jaxvfi.cli.main, jaxvfi.cli.interpolate; print(*sys.modules)"
    assert not {"jax", "av", "cv2", "numpy"} & set(
        subprocess.check_output([sys.executable, "-c", code], text=True).split()
    )
