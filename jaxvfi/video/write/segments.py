"""Encoded video in pieces that stand alone, so that an interrupted job loses only the last.

The pieces always begin at the same frames, so a resumed job writes what an unbroken one would.
"""

import itertools
import os
import struct
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import BinaryIO, Final

import av
from av.packet import PacketSideData, packet_sidedata_type_from_literal

from jaxvfi.files import atomic_path
from jaxvfi.inference.formats import Frame
from jaxvfi.video.write.encoding import VideoEncoder

SEGMENT_FRAMES = 120

# Before each packet: its frame, whether it is a key frame, and the sizes of its picture and of WebM's alpha.
_HEADER = struct.Struct("<q?II")
_ALPHA: Final = "matroska_block_additional"


def write_segments(folder: Path, encoder: VideoEncoder, frames: Iterator[Frame], first_index: int) -> None:
    for index, first in zip(itertools.count(first_index, SEGMENT_FRAMES), frames, strict=False):
        segment = itertools.chain([first], itertools.islice(frames, SEGMENT_FRAMES - 1))
        _write_segment(_path(folder, index), encoder, segment, index)


def finished_frames(folder: Path) -> int:
    """The frames in whole segments. A short last one is made again."""
    paths = list(_paths(folder))
    if paths and sum(1 for _ in _read_segment(paths[-1])) < SEGMENT_FRAMES:
        paths.pop()
    return len(paths) * SEGMENT_FRAMES


def read_segments(folder: Path) -> Iterator[av.Packet]:
    """Every packet in decoding order, with its frame's number as `pts`."""
    for path in _paths(folder):
        yield from _read_segment(path)


def _path(folder: Path, first_index: int) -> Path:
    return folder / f"{first_index:09d}.packets"


def _paths(folder: Path) -> Iterator[Path]:
    return itertools.takewhile(Path.exists, (_path(folder, i) for i in itertools.count(0, SEGMENT_FRAMES)))


def _write_segment(path: Path, encoder: VideoEncoder, frames: Iterator[Frame], first_index: int) -> None:
    with (
        atomic_path(path) as temporary,
        temporary.open("wb") as file,
        closing(encoder.encode(frames)) as packets,
    ):
        _write_packets(file, packets, first_index)
        file.flush()
        os.fsync(file.fileno())


def _write_packets(file: BinaryIO, packets: Iterator[av.Packet], offset: int) -> None:
    for packet in packets:
        alpha = bytes(packet.get_sidedata(_ALPHA)) if packet.has_sidedata(_ALPHA) else b""
        file.write(_HEADER.pack(offset + (packet.pts or 0), packet.is_keyframe, packet.size, len(alpha)))
        file.write(packet)
        file.write(alpha)


def _read_segment(path: Path) -> Iterator[av.Packet]:
    with path.open("rb") as file:
        while header := file.read(_HEADER.size):
            pts, is_keyframe, size, alpha_size = _HEADER.unpack(header)
            packet: av.Packet = av.Packet(size)
            packet.update(file.read(size))
            packet.pts, packet.is_keyframe = pts, is_keyframe
            if alpha_size:
                alpha = PacketSideData(packet_sidedata_type_from_literal(_ALPHA), alpha_size)  # type: ignore[call-arg]
                alpha.update(file.read(alpha_size))
                packet.set_sidedata(alpha, move=True)
            yield packet
