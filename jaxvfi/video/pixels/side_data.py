"""What a decoded frame carries beside its pixels."""

import ctypes
import gc

import av
from av.dictionary import Dictionary


def side_data(frame: av.VideoFrame) -> dict[str, bytes]:
    """By FFmpeg's names. Use this, and never `frame.side_data`."""
    entries = frame.side_data[:]
    for labels in gc.get_referents(*entries):
        if isinstance(labels, Dictionary) and len(labels):
            # PyAV would free these labels, such as a PNG profile's name, which the frame frees too.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(labels))
    return {entry.type.name: bytes(entry) for entry in entries}
