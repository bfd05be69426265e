"""The stored frames of a video as RGB arrays, for training and inspection."""

from collections.abc import Callable, Iterator
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.video.reformatter import VideoReformatter

from jaxvfi.errors import UserError
from jaxvfi.video.pixels.colour import effective_matrix
from jaxvfi.video.pixels.orientation import Orientation
from jaxvfi.video.read.decoding import decode_from
from jaxvfi.video.read.opening import main_stream, open_container


def read_rgb(
    path: Path, *, wanted: Callable[[int], bool] | None = None
) -> Iterator[tuple[Fraction, np.ndarray]]:
    """Each frame's time in seconds and its upright 8-bit RGB picture, all at the size of the first.

    There is one for each stored frame, interlaced or not.
    Frames whose index is not `wanted` are passed over without conversion.
    """
    reformatter = VideoReformatter()
    for index, decoded in enumerate(decode_from(path, None, each_field=False)):
        frame = decoded.frame
        if index == 0:
            orientation, width, height = Orientation.of(frame), frame.width, frame.height
        if wanted is None or wanted(index):
            if not frame.format.is_rgb:
                frame.colorspace = effective_matrix(frame.colorspace, frame.width, frame.height)
            rgb = reformatter.reformat(frame, width, height, "rgb24", interpolation="BILINEAR", threads=1)
            yield decoded.time, np.ascontiguousarray(orientation.upright(rgb.to_ndarray()))


def count_frames(path: Path) -> int:
    """The number of stored frames, found without decoding."""
    with open_container(path) as container:
        packets = container.demux(main_stream(container, path))
        try:
            return sum(1 for packet in packets if packet.size and not packet.is_discard)
        except (av.FFmpegError, OSError) as error:
            raise UserError(f"{path}: the video is damaged or truncated") from error
