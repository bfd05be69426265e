"""The stored frames of a video as RGB arrays, for training and inspection."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import numpy as np
from av.video.reformatter import VideoReformatter

from jaxvfi.video.pixels.colour import effective_matrix
from jaxvfi.video.pixels.orientation import Orientation
from jaxvfi.video.read.damage import Damage
from jaxvfi.video.read.decoding import decode
from jaxvfi.video.read.recording import Recording


def read_rgb(
    path: Path, *, wanted: Callable[[int], bool] | None = None
) -> Iterator[tuple[Fraction, np.ndarray]]:
    """Each frame's time in seconds and its upright 8-bit RGB picture, all at the size of the first.

    There is one for each stored frame, interlaced or not.
    Frames whose index is not `wanted` are passed over without conversion. Damage raises `UserError`.
    """
    reformatter = VideoReformatter()
    recording, damage = _open_whole(path)
    for index, decoded in enumerate(decode(recording, None, damage, each_field=False)):
        frame = decoded.frame
        if index == 0:
            damage.zero = decoded.time
            orientation, width, height = Orientation.of(frame), frame.width, frame.height
        if wanted is None or wanted(index):
            if not frame.format.is_rgb:
                frame.colorspace = effective_matrix(frame.colorspace, frame.width, frame.height)
            rgb = reformatter.reformat(frame, width, height, "rgb24", interpolation="BILINEAR", threads=1)
            yield decoded.time, np.ascontiguousarray(orientation.upright(rgb.to_ndarray()))


def count_frames(path: Path) -> int:
    """The number of stored frames, found without decoding."""
    recording, damage = _open_whole(path)
    with recording.open() as container:
        return sum(not packet.is_discard for packet in recording.video_packets(container, None, damage))


def _open_whole(path: Path) -> tuple[Recording, Damage]:
    recording, damage = Recording(Path(path)), Damage(path, strict=True)
    if recording.is_truncated:
        damage.stops_short()
    for time in recording.clock.damage.get(recording.main, ()):
        damage.zero = next(decode(recording)).time
        damage.at(time)
    return recording, damage
