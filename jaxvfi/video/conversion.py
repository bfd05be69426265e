"""Frames between arrays and PyAV, and from one `Picture` to another."""

from dataclasses import replace

import av
import jax
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from jaxvfi.inference.formats import Frame
from jaxvfi.video import colour
from jaxvfi.video.picture import Picture, is_grey

_CAREFUL = (
    Interpolation.BICUBIC
    | Interpolation.ACCURATE_RND
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
)


def to_av(frame: Frame, picture: Picture) -> av.VideoFrame:
    result = av.VideoFrame(picture.width, picture.height, picture.pixel_format)
    for target, plane in zip(_planes(result, picture), jax.tree.leaves(frame), strict=True):
        target[...] = plane
    result.colorspace, result.color_range = picture.matrix, picture.range
    result.color_primaries, result.color_trc = picture.primaries, picture.transfer
    return result


class Unpacker:
    """Call it on PyAV frames to get arrays as `picture` describes. Frames that match are not even copied."""

    def __init__(self, picture: Picture) -> None:
        self._picture = picture
        self._reformatter = VideoReformatter()

    def __call__(self, frame: av.VideoFrame) -> Frame:
        picture = self._picture
        stored = (frame.format.name.replace("yuvj", "yuv"), frame.width, frame.height)
        if stored != (picture.pixel_format, picture.width, picture.height):
            frame = self._reformat(frame)
        planes = _planes(frame, picture)
        return planes[0] if picture.sampling == "rgb" else planes

    def _reformat(self, frame: av.VideoFrame) -> av.VideoFrame:
        picture, matrix = self._picture, None
        if not frame.format.is_rgb:
            frame.colorspace = colour.effective_matrix(frame.colorspace, frame.width, frame.height)
        elif picture.sampling != "rgb":
            # swscale numbers the matrices as H.273 does, but has one number for both of BT.601's.
            matrix = 5 if picture.effective_matrix == colour.BT601 else picture.effective_matrix
        return self._reformatter.reformat(
            frame,
            picture.width,
            picture.height,
            picture.pixel_format,
            dst_colorspace=matrix,
            # swscale takes all grey for full range; asking for the same leaves its levels alone.
            dst_color_range=colour.FULL_RANGE if is_grey(frame.format) else picture.range,
            interpolation=_CAREFUL,
            threads=1,
        )


class Converter:
    """Call it on frames of `source` to get frames of `target`. Alpha that is dropped is laid over black."""

    def __init__(self, source: Picture, target: Picture) -> None:
        self._to_rgba = None
        if source.alpha and not target.alpha:
            self._to_rgba = Converter(source, source.as_rgb())
            source = replace(source.as_rgb(), alpha=False)
        self._source = source
        self._turns = source.orientation != target.orientation
        if self._turns and source.orientation.swaps_sides:
            target = replace(target, width=target.height, height=target.width)
        self._same = all(
            getattr(source, name) == getattr(target, name) for name in ("width", "height", "pixel_format")
        )
        self._unpack = Unpacker(target)

    def __call__(self, frame: Frame) -> Frame:
        if self._to_rgba:
            rgba = self._to_rgba(frame)
            opacity = rgba[..., 3:] / np.float32(np.iinfo(rgba.dtype).max)
            frame = (rgba[..., :3] * opacity + 0.5).astype(rgba.dtype)
        if not self._same:
            frame = self._unpack(to_av(frame, self._source))
        return jax.tree.map(self._source.orientation.upright, frame) if self._turns else frame


def _planes(frame: av.VideoFrame, picture: Picture) -> tuple[np.ndarray, ...]:
    """Views of the frame's memory, without the padding at the end of each row."""
    channels = 3 + picture.alpha if picture.sampling == "rgb" else 1
    views = []
    for plane in frame.planes:
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)[:: 1 if plane.line_size > 0 else -1]
        samples = rows[:, : plane.width * channels * picture.dtype.itemsize].view(picture.dtype)
        views.append(samples.reshape(plane.height, plane.width, channels) if channels > 1 else samples)
    return tuple(views)
