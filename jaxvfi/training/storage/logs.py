"""`metrics.jsonl` and TensorBoard events. Each entry is on disk as soon as it is made.

A bucket's objects cannot be appended to, nor replaced more than once a second. There, entries are gathered.
"""

import io
import json
import math
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import cv2
import jax
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from jaxvfi.errors import UserError
from jaxvfi.files import is_in_bucket, write_atomically

_GATHERING_SECONDS = 30


class Logs:
    def __init__(self, metrics: Path, events: Path) -> None:
        self._metrics, self._folder = metrics, events
        self._events = self._new_events_file()
        self._lines, self._gathered, self._sent_at = bytearray(), bytearray(), time.monotonic()

    def start(self, step: int, details: Mapping[str, Any]) -> None:
        """Forget the steps after `step`, which a killed run logged and this one will take again."""
        kept = [line for line in read_metrics(self._metrics) if line.get("step", 0) <= step]
        self._lines = bytearray().join(map(_json_line, [*kept, {"start_step": step, **details}]))
        write_atomically(self._metrics, bytes(self._lines))
        self._event(file_version="brain.Event:2")
        self._event(step=step + 1, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        finite = {name: value if math.isfinite(value) else None for name, value in values.items()}
        self._add(self._metrics, self._lines, _json_line({"step": step, **finite}))
        entries = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        self._event(step=step, summary=Summary(value=entries))
        if time.monotonic() > self._sent_at + _GATHERING_SECONDS:
            self.flush()

    def flush(self) -> None:
        if self._gathered:
            write_atomically(self._metrics, bytes(self._lines))
            write_atomically(self._new_events_file(), bytes(self._gathered))
            self._gathered, self._sent_at = bytearray(), time.monotonic()

    def picture(self, step: int, name: str, picture: np.ndarray) -> None:
        _, jpeg = cv2.imencode(
            ".jpg", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), [cv2.IMWRITE_JPEG_QUALITY, 85]
        )
        image = Summary.Image(
            height=picture.shape[0], width=picture.shape[1], encoded_image_string=jpeg.tobytes()
        )
        self._event(step=step, summary=Summary(value=[Summary.Value(tag=name, image=image)]))

    def _event(self, **fields: Any) -> None:
        # TensorBoard's own file writer would import TensorFlow wherever that is installed.
        record = io.BytesIO()
        RecordWriter(record).write(Event(wall_time=time.time(), **fields).SerializeToString())
        self._add(self._events, self._gathered, record.getvalue())

    def _new_events_file(self) -> Path:
        return self._folder / f"events.out.tfevents.{time.time_ns()}"

    @staticmethod
    def _add(path: Path, gathered: bytearray, content: bytes) -> None:
        if is_in_bucket(path):
            gathered.extend(content)
        else:
            _append(path, content)


@contextmanager
def profiling(events: Path) -> Iterator[None]:
    """A profiler trace, which TensorBoard finds beside the events."""
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder):
            yield
        for path in filter(Path.is_file, Path(folder).rglob("*")):
            write_atomically(events / path.relative_to(folder).as_posix(), path.read_bytes())


def read_metrics(path: Path) -> Iterator[dict[str, Any]]:
    """The lines of a `metrics.jsonl`, without any that a kill or a full disk cut short."""
    for line in path.read_bytes().splitlines() if path.exists() else ():
        try:
            yield json.loads(line)
        except ValueError:
            continue


def _json_line(values: Mapping[str, Any]) -> bytes:
    return json.dumps(values).encode() + b"\n"


def _append(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(exist_ok=True)
        with path.open("ab") as file:
            file.write(content)
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror}") from error
