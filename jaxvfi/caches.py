"""What is kept on disk because it is slow to compute: its caps, and the leases that protect it in use."""

import math
import os
import re
import shutil
import uuid
import warnings
import weakref
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock
from platformdirs import user_cache_path

from jaxvfi.errors import UserError
from jaxvfi.files import local_path

_DATA_GIGABYTES = 32
_PROGRAM_BYTES = 2_000_000_000
# Only what has these names is ever removed, since JAXVFI_CACHE may name a folder that holds other things.
_DATA_NAME = re.compile(r"(tiles|flow|scenes)-[0-9a-f]{16}")
_PROGRAM_NAME = re.compile(r".+-[0-9a-f]{64}-cache")
_JAX_COMPLAINT = r"Error (reading|writing) persistent compilation cache entry for '(.*?)'"


@dataclass(frozen=True)
class Entry:
    """A folder of training data, or a compiled program."""

    path: Path
    size: int
    last_use: float


def cache_directory() -> Path:
    """The folder for everything that can be computed again. `JAXVFI_CACHE` moves it."""
    return local_path(os.environ.get("JAXVFI_CACHE") or user_cache_path("jaxvfi"))


def data_folder() -> Path:
    return cache_directory() / "data"


def program_folder() -> Path:
    return cache_directory() / "compiled"


def data_cap() -> int:
    """In bytes."""
    text = os.environ.get("JAXVFI_CACHE_GIGABYTES") or _DATA_GIGABYTES
    with suppress(ValueError):
        if 0 <= (cap := float(text) * 1e9) < math.inf:
            return int(cap)
    raise UserError(f"JAXVFI_CACHE_GIGABYTES must be a number of 0 or more, not '{text}'.")


def program_cap() -> int:
    return min(_PROGRAM_BYTES, data_cap())


def in_units(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.1f} MB"


def data_caches() -> list[Entry]:
    """The one used longest ago is first."""
    entries = []
    for folder in _named(data_folder(), _DATA_NAME):
        with suppress(OSError):  # Another process has removed it.
            entries.append(Entry(folder, _size(folder), folder.stat().st_mtime))
    return sorted(entries, key=lambda entry: entry.last_use)


def programs() -> list[Entry]:
    """The one used longest ago is first, as far as the file system records reading."""
    entries = []
    for path in _named(program_folder(), _PROGRAM_NAME):
        with suppress(OSError):
            status = path.stat()
            entries.append(Entry(path, status.st_size, max(status.st_atime, status.st_mtime)))
    return sorted(entries, key=lambda entry: entry.last_use)


class Lease:
    """Until it is collected, or its process dies, no process removes these folders of data."""

    def __init__(self, folders: Iterable[Path]) -> None:
        locks = [FileLock(folder / f"{uuid.uuid4().hex}.lock", thread_local=False) for folder in folders]
        weakref.finalize(self, _give_up, locks)
        with _no_other_removals():
            for lock in locks:
                Path(lock.lock_file).parent.mkdir(exist_ok=True)
                lock.acquire()


def is_in_use(folder: Path) -> bool:
    """Whether a live process leases it or is building it."""
    try:
        before = folder.stat()
        for path in folder.glob("*lock"):
            with FileLock(path, blocking=False):
                pass
    except OSError:  # Also a lock's `Timeout`.
        return True
    with suppress(OSError):  # Trying a lock may delete its file, which is no use of the folder.
        os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))
    return False


def trim_data(cap: int) -> list[Entry]:
    """Remove the unused caches used longest ago until the rest fit in `cap` bytes. Returns those removed."""
    removed: list[Entry] = []
    if not data_caches():
        return removed
    with _no_other_removals():
        entries = data_caches()
        excess = sum(entry.size for entry in entries) - cap
        for entry in entries:
            if (excess > 0 or cap <= 0) and not is_in_use(entry.path):
                shutil.rmtree(entry.path)
                removed.append(entry)
                excess -= entry.size
    return removed


def trim_programs(cap: int) -> list[Entry]:
    """Likewise, and any that a full disk left empty. A process reads a program once, so none is in use."""
    entries, removed = programs(), []
    excess = sum(entry.size for entry in entries) - cap
    for entry in entries:
        if excess > 0 or not entry.size:
            with suppress(OSError):
                entry.path.unlink()
                removed.append(entry)
                excess -= entry.size
    return removed


@contextmanager
def tending_programs() -> Iterator[None]:
    """Around a command whose programs JAX keeps in `program_folder`.

    JAX never replaces an entry that it cannot read, and warns at every use. Here the warning removes the
    entries of that name, so that the program is written anew.
    """
    cap, show = program_cap(), warnings.showwarning

    def heal(message: Any, *details: Any, **options: Any) -> None:
        if not (complaint := re.match(_JAX_COMPLAINT, str(message))):
            return show(message, *details, **options)
        for entry in programs():
            if entry.path.name.startswith(f"{complaint[2]}-"):
                with suppress(OSError):
                    entry.path.unlink()

    warnings.filterwarnings("always", _JAX_COMPLAINT)
    warnings.showwarning = heal
    try:
        yield
    finally:
        warnings.showwarning = show
        trim_programs(cap)


def _named(folder: Path, name: re.Pattern[str]) -> list[Path]:
    with suppress(OSError):
        return [path for path in folder.iterdir() if name.fullmatch(path.name) and not path.is_symlink()]
    return []


def _size(folder: Path) -> int:
    size = 0
    for path in folder.iterdir():
        with suppress(FileNotFoundError):  # A shard that is being written has just taken its name.
            size += path.stat().st_size
    return size


@contextmanager
def _no_other_removals() -> Iterator[None]:
    try:
        data_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(data_folder() / ".lock"):
            yield
    except OSError as error:
        place = error.filename or data_folder()
        raise UserError(f"{place}: cannot write there: {error.strerror}. JAXVFI_CACHE moves it.") from error


def _give_up(locks: Sequence[Any]) -> None:
    """Making and deleting its lock is also what dates a folder's last use."""
    for lock in locks:
        lock.release()
        with suppress(OSError):
            Path(lock.lock_file).unlink()
