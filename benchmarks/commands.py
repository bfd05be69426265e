"""Whole commands, start-up included."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from benchmarks.footage import Footage, dropped_frame_psnr, ffmpeg
from benchmarks.timing import Work

_CRF, _PRESET = 16, "veryfast"


def python(*arguments: object) -> None:
    result = subprocess.run([sys.executable, *map(str, arguments)], capture_output=True, encoding="utf-8")
    if result.returncode:
        raise RuntimeError(result.stderr.strip())


def jaxvfi(*arguments: object) -> None:
    python("-m", "jaxvfi", *arguments)


def help_text() -> Work:
    return Work(lambda: jaxvfi("interpolate", "--help"))


def first_frame(model: str, footage: Footage) -> Work:
    command = "interpolate", *footage.images(), "-o", footage.folder / "middle.png", "--overwrite"
    jaxvfi(*command, "--model", model)
    return Work(lambda: jaxvfi(*command, "--model", model))


def interpolate(model: str, footage: Footage, count: int, name: str = "ours.mp4") -> Work:
    output, source = footage.folder / name, footage.video(count, step=2)
    options = "-o", output, "--overwrite", "--factor", 2, "--model", model, "--crf", _CRF, "--preset", _PRESET
    jaxvfi("interpolate", source, *options, "--duration", 0.2)
    return Work(lambda: jaxvfi("interpolate", source, *options), note=lambda: _score(output, footage, count))


def interpolate_on_one_core(model: str, footage: Footage, count: int) -> Work:
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])  # The commands inherit it.
    # XLA divides a program's loops by the number of cores, so these programs are kept apart.
    os.environ.pop("JAX_COMPILATION_CACHE_DIR", None)
    os.environ["JAXVFI_CACHE"] = str(footage.folder / "one-core")
    return Work(interpolate(model, footage, count, "one-core.mp4").run)


def minterpolate(footage: Footage, count: int) -> Work:
    output, source = footage.folder / "peer.mp4", footage.video(count, step=2)
    options = "-vf", "minterpolate=fps=30", "-c:v", "libx264", "-crf", _CRF, "-preset", _PRESET, "-g", 120
    options += "-tune", "grain"
    return Work(lambda: ffmpeg("-i", source, *options, output), note=lambda: _score(output, footage, count))


def batch(model: str, footage: Footage, count: int) -> Work:
    """Ten clips that have `count` frames between them."""
    clips = footage.folder / f"clips-{footage}-{count}"
    clips.mkdir(exist_ok=True)
    for index in range(10):
        shutil.copy(footage.video(max(2, count // 10), step=2), clips / f"{index}.mp4")
    command = "interpolate", clips, "-o", footage.folder / "batch", "--overwrite", "--model", model
    jaxvfi(*command, "--duration", 0.2)
    return Work(lambda: jaxvfi(*command))


def one_clip(model: str, footage: Footage, count: int) -> Work:
    command = "interpolate", footage.video(count, step=2), "-o", footage.folder / "one.mp4", "--overwrite"
    jaxvfi(*command, "--model", model, "--duration", 0.2)
    return Work(lambda: jaxvfi(*command, "--model", model))


def raw_frames(model: str, footage: Footage, count: int, piped: bool) -> Work:
    """Y4M to Y4M, by name or through a pipe at each end."""
    source, output = (footage.folder / f"{name}-{piped}.y4m" for name in ("raw", "doubled"))
    ffmpeg("-i", footage.video(count, step=2), source)
    jaxvfi("interpolate", source, "-o", output, "--overwrite", "--model", model, "--duration", 0.2)
    if not piped:
        return Work(lambda: jaxvfi("interpolate", source, "-o", output, "--overwrite", "--model", model))
    script = 'set -o pipefail; cat "$1" | "$0" -m jaxvfi interpolate - -o - --model "$3" | cat > "$2"'
    command = ["bash", "-c", script, sys.executable, str(source), str(output), model]
    return Work(lambda: subprocess.run(command, check=True, capture_output=True))


def evaluate(model: str, footage: Footage, count: int) -> Work:
    command = "eval", "--model", model, "--data", footage.video(count), "--every", 10
    jaxvfi(*command, "--per-clip", 1)
    return Work(lambda: jaxvfi(*command, "--per-clip", 0))


def _score(output: Path, footage: Footage, count: int) -> str:
    # minterpolate ends three frames early, so both are scored without the last pair.
    return f"{dropped_frame_psnr(output, footage.video(2 * count - 3)):.2f} dB on dropped frames"
