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
from jaxvfi.evaluation.trained_on import TRAINED_ON_FILE
from jaxvfi.files import is_in_bucket, write_atomically, write_json
from jaxvfi.inference.loading import LATEST_WEIGHTS
from jaxvfi.training.config import Config, build_config, config_table, differences
from jaxvfi.training.hosts import on_primary
from jaxvfi.training.recipes import STORED_HEADER, read_toml
from jaxvfi.training.storage.checkpoints import Checkpoints, Progress
from jaxvfi.training.whole_frames import Gain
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
    gain: Gain | None = None
    """What a finished fine-tune gained on whole held-out frames."""


class RunDirectory:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.best_weights = path / RUN_WEIGHTS
        self.latest_weights = path / LATEST_WEIGHTS
        self.start_weights = path / "start.safetensors"
        self.picture = path / "picture.png"
        self.metrics = path / "metrics.jsonl"
        self.events = path / "tensorboard"
        self.checkpoints = Checkpoints(path / "checkpoints")
        self._config = path / "config.toml"
        self._result = path / "result.json"
        self._code = path / "code.json"

    @contextmanager
    def claimed(self) -> Iterator[None]:
        """Hold the directory against other runs. The system frees the lock when its process dies."""
        if is_in_bucket(self.path):  # It has no such lock.
            on_primary(self._try_bucket)
            yield
            return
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
        for leftover in () if is_in_bucket(self.path) else self.path.glob(".*.partial.*"):
            leftover.unlink()

    def read_code(self) -> dict[str, str]:
        """The `code_digest` of the last start. Earlier releases wrote none."""
        try:
            return dict(json.loads(self._code.read_bytes()))
        except (OSError, ValueError, TypeError):
            return {}

    def write_code(self, digest: dict[str, str]) -> None:
        write_json(self._code, digest)

    def read_result(self) -> Result | None:
        """None if the run is not finished, or the file is damaged: the last checkpoint gives it again."""
        try:
            content = json.loads(self._result.read_bytes())
            record, gain = Progress(**content.pop("record")), content.pop("gain", None)
            return Result(record, **content, gain=gain and Gain(**gain))
        except (OSError, ValueError, KeyError, TypeError):
            return None

    def write_result(self, result: Result) -> None:
        write_json(self._result, dataclasses.asdict(result))

    def _refuse_strangers(self) -> None:
        if self._config.is_file() and self._config.read_bytes().startswith(_HEADER):
            return
        weights = self.best_weights, self.latest_weights, self.start_weights
        records = self._config, self._code, self.path / TRAINED_ON_FILE, self.metrics, self._result
        for path in (*weights, *records, self.picture, self.path / "checkpoints"):
            if path.exists():
                raise UserError(f"{path} is not from a jaxvfi run. Choose another --workdir.")

    def _try_bucket(self) -> None:
        """So that a missing bucket or permission shows before the work."""
        self._refuse_strangers()
        write_atomically(self.path / _LOCK, b"-")
        (self.path / _LOCK).unlink()

    def _claim(self, lock: filelock.BaseFileLock) -> None:
        try:
            self._refuse_strangers()
            self.path.mkdir(parents=True, exist_ok=True)
            lock.acquire()
        except filelock.Timeout as error:
            raise UserError(f"{self.path}: another run is using this directory.") from error
        except OSError as error:
            raise UserError(f"{self.path}: cannot train there: {error.strerror}") from error
