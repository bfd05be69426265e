"""The files of a training directory, and the rules for who may write there."""

import dataclasses
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import filelock
import tomli_w

from jaxvfi.errors import UserError
from jaxvfi.files import write_atomically, write_json
from jaxvfi.training.config import Config, build_config, config_table, differences
from jaxvfi.training.hosts import on_primary
from jaxvfi.training.recipes import STORED_HEADER, read_toml
from jaxvfi.training.storage.checkpoints import Checkpoints, Progress
from jaxvfi.weights.sources import RUN_WEIGHTS

_HEADER = STORED_HEADER.encode()
_LOCK = ".lock"
_DATA_PATHS = ("data.path", "data.val_path")


@dataclass(frozen=True)
class Result:
    """Where a run stands. PSNR is in dB on the held-out frames."""

    record: Progress
    blend_psnr: float
    skipped: int
    stopped_by: str = ""
    """Empty once the run is finished; otherwise "time limit" or a signal's name."""


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best_weights = path / RUN_WEIGHTS
        self.latest_weights = path / "latest.safetensors"
        self.picture = path / "picture.png"
        self.metrics = path / "metrics.jsonl"
        self.events = path / "tensorboard"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self._config = path / "config.toml"
        self._result = path / "result.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the directory against other runs. The system frees the lock when its process dies."""
        lock = filelock.FileLock(self.path / _LOCK, blocking=False)
        is_new = not self.path.exists()
        try:
            on_primary(lambda: self._claim(lock))
            yield
        finally:
            is_unused = is_new and lock.is_locked and [path.name for path in self.path.iterdir()] == [_LOCK]
            lock.release()  # First, since Windows cannot delete an open file.
            if is_unused:
                with suppress(OSError):  # Another run has claimed it meanwhile.
                    (self.path / _LOCK).unlink(missing_ok=True)
                    self.path.rmdir()

    def stored_config(self) -> Config | None:
        """None until the run has saved something: a first try that failed binds nobody."""
        has_saved = self.checkpoints.steps() or self._result.exists()
        return build_config(read_toml(self._config)) if has_saved else None

    def refuse_changes(self, config: Config, *, same_data: bool = True) -> None:
        """Data that has only moved is no change."""
        stored = self.stored_config()
        changes = [
            f"{name} was {old!r} and is now {new!r}"
            for name, (old, new) in (differences(stored, config) if stored else {}).items()
            if not name.startswith("run.") and not (same_data and name in _DATA_PATHS)
        ]
        if changes or not same_data:
            raise UserError(
                f"{self.path} holds a different run: {'; '.join(changes) or 'the data has changed'}. "
                f"Choose another --workdir, with --init {self.path} to start from its weights."
            )

    def write_config(self, config: Config) -> None:
        write_atomically(self._config, _HEADER + b"\n" + tomli_w.dumps(config_table(config)).encode())
        for leftover in self.path.glob(".*.partial.*"):
            leftover.unlink()

    def read_result(self) -> Result | None:
        """None if the run is not finished, or the file is damaged: the last checkpoint gives it again."""
        try:
            content = json.loads(self._result.read_bytes())
            return Result(Progress(**content.pop("record")), **content)
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def write_result(self, result: Result) -> None:
        write_json(self._result, dataclasses.asdict(result))

    def _claim(self, lock: filelock.BaseFileLock) -> None:
        try:
            is_run = self._config.is_file() and self._config.read_bytes().startswith(_HEADER)
            ours = (
                self._config,
                self.best_weights,
                self.latest_weights,
                self.picture,
                self.metrics,
                self._result,
            )
            if not is_run and (
                taken := [path for path in (*ours, self.path / "checkpoints") if path.exists()]
            ):
                raise UserError(f"{taken[0]} is not from a jaxvfi run. Choose another --workdir.")
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise UserError(f"{self.path}: another run is using this directory.") from error
        except OSError as error:
            raise UserError(f"{self.path}: cannot train there: {error.strerror}") from error
