"""Orbax checkpoints that survive being killed, a full disk and later damage.

`STEP/state` holds the arrays by name, so any set of devices can read them. `STEP/record.json` is written
last: it makes the checkpoint count, and holds a checksum of each file. Only then are older ones removed.
"""

import dataclasses
import json
import zlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jax
import orbax.checkpoint as ocp
from etils import epath

from jaxvfi.errors import UserError
from jaxvfi.files import resolved, write_json
from jaxvfi.reporting import Reporter
from jaxvfi.training.hosts import is_primary, on_primary
from jaxvfi.training.state import TrainState

FORMAT_VERSION = 1
_RECORD = "record.json"
_NEWEST_KEPT = 2


@dataclass(frozen=True)
class Progress:
    """What the host knows of a run at some step."""

    fingerprint: str
    """Of the data."""
    step: int = 0
    seconds: float = 0.0
    """Spent on steps, over all starts."""
    start_psnr: float | None = None
    last_psnr: float | None = None
    best_psnr: float | None = None
    best_step: int | None = None
    best_lpips: float | None = None
    """Only for a run with a perceptual loss, whose best weights are those with the lowest."""


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self._folder = resolved(folder)

    def steps(self) -> list[int]:
        """Those of the checkpoints that were written to the end, oldest first."""
        return [step for step in self._all_steps() if (self._folder / str(step) / _RECORD).exists()]

    def save(self, state: TrainState, record: Progress) -> None:
        """Every host must call it."""
        path = self._folder / str(record.step)
        try:
            on_primary(lambda: self._prepare(path))
            with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as writer:
                writer.save(path / "state", _by_name(state))
            on_primary(lambda: self._commit(path, record))
        # TensorStore reports a full disk as a ValueError.
        except (OSError, ValueError, UserError) as error:
            if is_primary():
                _remove_tree(path)
            reason = str(error).partition("\n")[0].partition(" [")[0]
            raise UserError(f"{path}: cannot save the checkpoint; older ones are intact. {reason}") from error

    def newest_sound(self, reporter: Reporter) -> Progress | None:
        """The newest checkpoint whose files are as they were written, or None if there never was one."""
        steps = self.steps()
        for step in reversed(steps):
            if record := self._verified(self._folder / str(step)):
                return record
            reporter.say(f"{self._folder / str(step)}: this checkpoint is damaged and is passed over.")
        if steps:
            raise UserError(f"{self._folder}: every checkpoint is damaged. Use --init with a new --workdir.")
        return None

    def restore(self, step: int, template: TrainState) -> TrainState:
        """`template` gives each array's shape, type and sharding."""
        wanted = _by_name(template)
        with ocp.Checkpointer(ocp.StandardCheckpointHandler()) as reader:
            arrays = reader.restore(self._folder / str(step) / "state", wanted)
        return jax.tree.unflatten(jax.tree.structure(template), [arrays[name] for name in wanted])

    def _all_steps(self) -> list[int]:
        return sorted(int(path.name) for path in _inside(self._folder) if path.name.isdecimal())

    def _prepare(self, path: Path) -> None:
        self._remove(path)
        path.mkdir(parents=True)

    def _commit(self, path: Path, record: Progress) -> None:
        content = {
            "format_version": FORMAT_VERSION,
            "run": dataclasses.asdict(record),
            "files": _checksums(path),
        }
        write_json(path / _RECORD, content)
        # A later step than this one can only be a damaged checkpoint that the run has passed over.
        kept = {*[step for step in self.steps() if step <= record.step][-_NEWEST_KEPT:], record.best_step}
        for step in set(self._all_steps()) - kept:
            self._remove(self._folder / str(step))

    @staticmethod
    def _remove(path: Path) -> None:
        (path / _RECORD).unlink(missing_ok=True)
        _remove_tree(path)

    @staticmethod
    def _verified(path: Path) -> Progress | None:
        try:
            content = json.loads((path / _RECORD).read_bytes())
            if content["format_version"] > FORMAT_VERSION:
                raise UserError(f"{path}: checkpoint format {content['format_version']} needs a newer jaxvfi")
            return (
                Progress(**content["run"]) if content["files"].items() <= _checksums(path).items() else None
            )
        except (OSError, ValueError, KeyError, TypeError):
            return None


def _by_name(state: TrainState) -> dict[str, Any]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="."): array for path, array in leaves}


def _checksums(checkpoint: Path) -> dict[str, int]:
    return {
        "/".join(path.parts[len(checkpoint.parts) :]): _crc(path) for path in _files(checkpoint / "state")
    }


def _files(folder: Path) -> Iterator[Path]:
    for path in _inside(folder):
        yield from _files(path) if path.is_dir() else [path]


def _inside(folder: Path) -> list[Path]:
    """In a bucket, a folder may list an empty object that stands for itself."""
    return sorted(path for path in folder.iterdir() if path != folder) if folder.is_dir() else []


def _remove_tree(path: Path) -> None:
    with suppress(OSError):
        epath.Path(path).rmtree()


def _crc(path: Path) -> int:
    checksum = 0
    with path.open("rb") as file:
        while chunk := file.read(1 << 22):
            checksum = zlib.crc32(chunk, checksum)
    return checksum
