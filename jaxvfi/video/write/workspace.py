"""The folder beside the output in which a job gathers its work, and from which it resumes."""

import json
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from jaxvfi.errors import UserError
from jaxvfi.files import write_json
from jaxvfi.reporting import Reporter

FORMAT_VERSION = 1

_MANIFEST, _LOCK = "job.json", "lock"


def work_folder(output: Path) -> Path:
    """Beside the output; or inside it if it is a folder already, which may be a disk of its own."""
    if output.is_dir():
        return output / ".jaxvfi-partial"
    # Cut so that a name of four-byte characters still fits the usual limit of 255.
    return output.with_name(f"{output.name[-60:]}.jaxvfi-partial")


@contextmanager
def workspace(
    output: Path,
    job: dict[str, str],
    finished_frames: Callable[[Path], int],
    overwrite: bool,
    reporter: Reporter,
) -> Iterator[Path]:
    """The folder is removed at the end, unless the block fails after finishing some frames.

    `job` is everything that decides the frames. Work on a different job is given up only with `overwrite`.
    """
    folder = work_folder(output)
    job = {"format version": str(FORMAT_VERSION), "output": output.name} | job
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / _LOCK).acquire(blocking=False)
    except Timeout:
        raise UserError(f"{output}: another run is writing it") from None
    keep = True
    try:
        with lock:
            if changes := _changes(folder, job):
                if finished_frames(folder) and not overwrite:
                    raise UserError(
                        f"{output}: an interrupted job differs from this one ({changes}); "
                        "repeat its command to continue, or pass --overwrite to start again"
                    )
                if finished_frames(folder):
                    reporter.say(f"Starting again, as the interrupted job differs ({changes}).")
                _empty(folder)
            try:
                write_json(folder / _MANIFEST, job)
                yield folder
                keep = False
            finally:
                (folder / "result").unlink(missing_ok=True)
                keep = keep and finished_frames(folder) > 0
    finally:
        if not keep:
            shutil.rmtree(folder, ignore_errors=True)


def _changes(folder: Path, job: dict[str, str]) -> str:
    try:
        earlier = dict(json.loads((folder / _MANIFEST).read_bytes()))
    except (OSError, ValueError, TypeError):
        return "its record is missing or damaged"
    return "; ".join(
        f"{key} was {earlier.get(key)}, and is now {value}"
        for key, value in job.items()
        if earlier.get(key) != value
    )


def _empty(folder: Path) -> None:
    for path in folder.iterdir():
        if path.is_dir():
            shutil.rmtree(path)
        elif path.name != _LOCK:
            path.unlink()
