"""`metrics.jsonl` and TensorBoard events. Each entry is on disk as soon as it is made."""

import io
import json
import math
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from tensorboard.compat.proto.event_pb2 import Event, SessionLog
from tensorboard.compat.proto.summary_pb2 import Summary
from tensorboard.summary.writer.record_writer import RecordWriter

from jaxvfi.errors import UserError
from jaxvfi.files import write_atomically


class Logs:
    def __init__(self, metrics: Path, events: Path) -> None:
        self._metrics = metrics
        self._events = events / f"events.out.tfevents.{time.time_ns()}"

    def start(self, step: int, details: Mapping[str, Any]) -> None:
        """Forget the steps after `step`, which a killed run logged and this one will take again."""
        kept = [line for line in read_metrics(self._metrics) if line.get("step", 0) <= step]
        write_atomically(self._metrics, b"".join(map(_json_line, [*kept, {"start_step": step, **details}])))
        self._event(file_version="brain.Event:2")
        self._event(step=step + 1, session_log=SessionLog(status=SessionLog.START))

    def scalars(self, step: int, values: Mapping[str, float]) -> None:
        finite = {name: value if math.isfinite(value) else None for name, value in values.items()}
        _append(self._metrics, _json_line({"step": step, **finite}))
        entries = [Summary.Value(tag=name, simple_value=value) for name, value in values.items()]
        self._event(step=step, summary=Summary(value=entries))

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
        _append(self._events, record.getvalue())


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
