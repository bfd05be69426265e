"""The folders that precomputed records are kept in."""

import hashlib
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

import cv2
from filelock import FileLock, Timeout

from jaxvfi.caches import Lease, data_cap, data_folder, in_units, trim_data
from jaxvfi.data.batch import Needs
from jaxvfi.data.records import FORMAT_VERSION, DamagedShard, Record, Records, is_whole, write_shard
from jaxvfi.errors import UserError
from jaxvfi.reporting import Reporter

SHARD_SUFFIX = ".records"
# Raise it with any change to which tiles are drawn or how they are made.
_SAMPLING_VERSION = 1
_RECORDS_PER_SHARD = 128
_PACKAGE = Path(__file__).parents[2]


def cache_folder(kind: str, needs: Needs, *key: Any) -> Path:
    """A folder named by `key`, and by the code and settings of the flow, so that it is never stale."""
    methods = {"dis", *([needs.flow.method] if needs.flow else [])}
    shared = ["estimate", "global_motion", "hidden", "matching", "recovery", "repair", "settings"]
    code = source_digest(f"flow/{module}.py" for module in [*shared, *sorted(methods)])
    description = repr((FORMAT_VERSION, _SAMPLING_VERSION, cv2.__version__, code, needs, key))
    return data_folder() / f"{kind}-{hashlib.sha256(description.encode()).hexdigest()[:16]}"


def source_digest(modules: Iterable[str]) -> str:
    return hashlib.sha256(b"".join((_PACKAGE / module).read_bytes() for module in modules)).hexdigest()


def codec_key(share: float) -> tuple[object, ...]:
    """What a cache's name depends on because of compression: nothing, where there is none."""
    return (share, version("av"), source_digest(["data/sampling/compression.py"])) if share else ()


@contextmanager
def building(folder: Path, reporter: Reporter) -> Iterator[None]:
    """Hold the folder against other processes, which then find the work done."""
    lock = FileLock(folder / "lock")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(blocking=False)
        except Timeout:
            reporter.say(f"Waiting for another process to finish {folder}.")
            lock.acquire()
    except OSError as error:
        raise UserError(f"{folder}: cannot write there: {error.strerror}. JAXVFI_CACHE moves it.") from error
    try:
        for leftover in folder.glob(".*.partial*"):
            leftover.unlink()
        yield
    finally:
        lock.release()


class CachedRecords(Records):
    """A shard that proves damaged is removed, so that the next run makes it again."""

    def _record(self, number: int) -> Record:
        try:
            return super()._record(number)
        except DamagedShard as error:
            error.path.unlink(missing_ok=True)
            raise UserError(f"{error} It has been removed; the same command computes it again.") from error


def numbered_records(
    folder: Path, count: int, make: Callable[[range], Iterable[Record]], task: str, reporter: Reporter
) -> Records:
    """Records 0 to `count` - 1. `make` gives those of a range, and is asked only for missing shards."""
    spans = [
        range(count)[start : start + _RECORDS_PER_SHARD] for start in range(0, count, _RECORDS_PER_SHARD)
    ]
    shards = {folder / f"{span.start}-{span.stop}{SHARD_SUFFIX}": span for span in spans}
    with building(folder, reporter):
        for path, span in shards.items():
            if not is_whole(path):
                write_shard(path, make(span))
            reporter.progress(task, span.stop, count)
    return CachedRecords(shards)


def reserve(folders: Sequence[Path], size: int, content: str, reporter: Reporter) -> Lease:
    """Before any work: state the cache's size, make room under the cap, and refuse if the disk is short."""
    reporter.say(f"Cache: up to {in_units(size)} for {content}, in {data_folder()}.")
    lease = Lease(folders)
    missing = size - sum(
        path.stat().st_size for folder in folders for path in folder.glob(f"[!.]*{SHARD_SUFFIX}")
    )
    if removed := sum(entry.size for entry in trim_data(data_cap() - max(missing, 0))):
        reporter.say(f"Removed {in_units(removed)} of unused caches, to stay within {in_units(data_cap())}.")
    if missing > (free := shutil.disk_usage(data_folder()).free):
        raise UserError(
            f"{data_folder()}: {in_units(missing)} is needed and only {in_units(free)} is free. "
            "Run `jaxvfi cache --clear`, lower cache_gigabytes, or move it with JAXVFI_CACHE."
        )
    return lease
