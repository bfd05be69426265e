"""VMAF, from the libvmaf in PyAV's FFmpeg."""

import gc
import json
import tempfile
import time
from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.filter import Graph

from jaxvfi.errors import UserError
from jaxvfi.video.filtering import add_source, drain

_SMALLEST = 32
_PATIENCE_SECONDS = 30


def check_available() -> None:
    if "libvmaf" not in av.filter.filters_available:
        raise UserError("This PyAV was built without libvmaf. Its wheel from PyPI for Linux has it.")


def vmaf(pictures: Sequence[np.ndarray], references: Sequence[np.ndarray]) -> list[float]:
    """The score of each uint8 RGB picture of a sequence, under the default model, v0.6.1."""
    height, width = references[0].shape[:2]
    if min(height, width) < _SMALLEST:
        raise UserError(f"VMAF needs pictures of at least {_SMALLEST} pixels a side, not {width}x{height}.")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "vmaf.json")
        _run_filter(
            log, [[_frame(picture, n) for n, picture in enumerate(each)] for each in (pictures, references)]
        )
        # It writes its log only when it is freed, and PyAV's graphs hold themselves in a cycle.
        gc.collect(1)
        deadline = time.monotonic() + _PATIENCE_SECONDS
        while not log.exists() and time.monotonic() < deadline:
            gc.collect()  # It does nothing while another thread is collecting.
        return [frame["metrics"]["vmaf"] for frame in json.loads(log.read_bytes())["frames"]]


def _run_filter(log: Path, streams: list[list[av.VideoFrame]]) -> None:
    graph = Graph()
    sources = [add_source(graph, frames[0]) for frames in streams]
    scorer = graph.add("libvmaf", log_path=str(log), log_fmt="json")
    for index, source in enumerate(sources):
        source.link_to(scorer, 0, index)
    scorer.link_to(graph.add("buffersink"))
    graph.configure()
    for source, frames in zip(sources, streams, strict=True):
        for frame in (*frames, None):
            source.push(frame)
    list(drain(graph))


def _frame(picture: np.ndarray, number: int) -> av.VideoFrame:
    """The model reads only luma: here BT.709's in the limited range, as in HD video."""
    luma = np.rint(16 + picture @ np.array([0.2126, 0.7152, 0.0722], np.float32) * (219 / 255)).astype(
        np.uint8
    )
    frame = av.VideoFrame.from_ndarray(np.stack([luma, *[np.full_like(luma, 128)] * 2]), "yuv444p")
    frame.pts, frame.time_base = number, Fraction(1, 25)
    return frame
