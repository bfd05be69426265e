"""The serialised examples of a prepared TFDS split, in any order and without TensorFlow."""

from bisect import bisect_right
from collections.abc import Callable, Iterable
from functools import cache
from itertools import accumulate
from pathlib import Path
from typing import Any

from jaxvfi.errors import UserError

Reader = Callable[[int], bytes]

# A TFRecord is its length in 8 bytes, a checksum of that in 4, its content, and a checksum in 4.
_LENGTH, _CHECKSUM = 8, 4


def has_array_record() -> bool:
    """TFDS installs it only on Linux."""
    try:
        import array_record.python.array_record_module  # noqa: F401
    except ImportError:
        return False
    return True


def open_split(builder: Any, split: str) -> Reader:
    file_format, info = getattr(builder.info.file_format, "value", "tfrecord"), builder.info.splits[split]
    openers = {"tfrecord": _open_tfrecord, "parquet": _open_parquet}
    if has_array_record():
        openers["array_record"] = _open_array_record
    if file_format not in openers:
        raise UserError(f"{builder.data_dir}: its files are {file_format}, for which no reader is installed.")
    paths, starts = [Path(path) for path in info.filepaths], [0, *accumulate(info.shard_lengths)]
    open_shard = cache(openers[file_format])

    def read(index: int) -> bytes:
        shard = bisect_right(starts, index) - 1
        try:
            return open_shard(paths[shard])(index - starts[shard])
        except (IndexError, OSError, RuntimeError, ValueError) as error:
            raise UserError(f"{paths[shard]}: missing or damaged ({error}).") from error

    return read


def write_parquet(path: Any, examples: Iterable[tuple[Any, bytes]]) -> None:
    """In TFDS's layout, with a group of rows for each example so that it can be read alone.

    TFDS's own writer (4.9.10) puts a hundred in a group, and skips examples after the first group.
    """
    import pyarrow
    from pyarrow import parquet

    schema = pyarrow.schema([("data", pyarrow.binary())])
    with parquet.ParquetWriter(str(path), schema, write_statistics=False) as writer:
        for _, example in examples:
            writer.write_table(pyarrow.table([[example]], schema=schema))


def _open_array_record(path: Path) -> Reader:
    from array_record.python.array_record_data_source import ArrayRecordDataSource

    return ArrayRecordDataSource(str(path)).__getitem__


def _open_tfrecord(path: Path) -> Reader:
    places = []
    with path.open("rb") as file:
        while header := file.read(_LENGTH + _CHECKSUM):
            places.append((file.tell(), int.from_bytes(header[:_LENGTH], "little")))
            if sum(places[-1]) > path.stat().st_size:
                raise ValueError("a record reaches beyond its end")
            file.seek(sum(places[-1]) + _CHECKSUM)

    def read(index: int) -> bytes:
        with path.open("rb") as file:
            file.seek(places[index][0])
            return file.read(places[index][1])

    return read


def _open_parquet(path: Path) -> Reader:
    """Only the example's own group of rows is read. TFDS's reader would hold the whole split in memory."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    starts = [0, *accumulate(metadata.row_group(group).num_rows for group in range(metadata.num_row_groups))]

    def read(index: int) -> bytes:
        group = bisect_right(starts, index) - 1
        with parquet.ParquetFile(path, metadata=metadata) as file:
            return file.read_row_group(group, use_threads=False).column(0)[index - starts[group]].as_py()

    return read
