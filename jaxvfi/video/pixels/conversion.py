"""Frames between arrays and PyAV, and from one `Picture` to another."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import av
import jax
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter

from jaxvfi.compiling import program
from jaxvfi.inference.formats import Frame, FrameFormat
from jaxvfi.video.pixels import colour
from jaxvfi.video.pixels.light import ColourSpace
from jaxvfi.video.pixels.picture import Picture, is_grey

_DEEP_RGB = ("rgb48le", "rgba64le")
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

    def __call__(self, frame: av.VideoFrame, always_converts: bool = False) -> Frame:
        picture = self._picture
        stored = (frame.format.name.replace("yuvj", "yuv"), frame.width, frame.height)
        if always_converts or stored != (picture.pixel_format, picture.width, picture.height):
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
        self._steps: list[Callable[[Frame], Frame]] = []
        self._reached = source
        turns = source.orientation != target.orientation
        if turns and source.orientation.swaps_sides:
            target = replace(target, width=target.height, height=target.width)
        if source.space != target.space:
            self._regrade(target)
        if source.alpha and not target.alpha:
            self._convert(self._reached.as_rgb())
            self._add(_over_black, replace(self._reached, alpha=False))
        self._convert(target)
        if turns:
            self._steps.append(partial(jax.tree.map, source.orientation.upright))

    def __call__(self, frame: Frame) -> Frame:
        for step in self._steps:
            frame = step(frame)
        return frame

    def _regrade(self, target: Picture) -> None:
        self._convert(replace(self._reached.as_rgb(), width=target.width, height=target.height))
        source, target = self._reached, replace(target.as_rgb(), alpha=self._reached.alpha)
        forms = source.layout, source.space, target.layout, target.space
        self._add(lambda frame: jax.device_get(_regrade(*forms, frame)), target)

    def _convert(self, target: Picture) -> None:
        # swscale's matrices put 16-bit white at 255 x 256, which is three levels out at 10 bits.
        source = self._reached
        if source.pixel_format in _DEEP_RGB and target.sampling != "rgb":
            self._apply_matrix(replace(target, sampling="444", width=source.width, height=source.height))
        elif target.pixel_format in _DEEP_RGB and source.sampling != "rgb":
            self._resample(replace(source, sampling="444"))
            self._apply_matrix(source.as_rgb())
        self._resample(target)

    def _apply_matrix(self, target: Picture) -> None:
        layouts = self._reached.layout, target.layout
        self._add(lambda frame: jax.device_get(_recode(*layouts, frame)), target)

    def _resample(self, target: Picture) -> None:
        source, unpack = self._reached, Unpacker(target)
        is_full = [one.range == colour.FULL_RANGE for one in (source, target)]
        if is_full[0] != is_full[1] or any(
            getattr(source, name) != getattr(target, name) for name in ("width", "height", "pixel_format")
        ):
            self._add(lambda frame: unpack(to_av(frame, source), always_converts=True), target)

    def _add(self, step: Callable[[Frame], Frame], result: Picture) -> None:
        self._steps.append(step)
        self._reached = result


@program(static=2)
def _recode(source: FrameFormat, target: FrameFormat, frame: Frame) -> Frame:
    return target.encode(source.decode(frame))


@program(static=4)
def _regrade(
    source: FrameFormat, space: ColourSpace, target: FrameFormat, new_space: ColourSpace, frame: Frame
) -> Frame:
    picture = source.decode(frame)
    return target.encode(picture.at[..., :3].set(space.converted(picture[..., :3], new_space)))


def is_translucent(rgba: np.ndarray) -> bool:
    return bool(rgba[..., 3].min() < (np.iinfo(rgba.dtype).max if rgba.dtype.kind == "u" else 1))


def _over_black(rgba: np.ndarray) -> np.ndarray:
    opacity = rgba[..., 3:] / np.float32(np.iinfo(rgba.dtype).max)
    return (rgba[..., :3] * opacity + 0.5).astype(rgba.dtype)


def _planes(frame: av.VideoFrame, picture: Picture) -> tuple[np.ndarray, ...]:
    """Views of the frame's memory, without the padding at the end of each row."""
    channels = 3 + picture.alpha if picture.sampling == "rgb" else 1
    views = []
    for plane in frame.planes:
        rows = np.frombuffer(plane, np.uint8).reshape(plane.height, -1)  # type: ignore[call-overload]
        rows = rows if plane.line_size > 0 else rows[::-1]
        samples = rows[:, : plane.width * channels * picture.dtype.itemsize].view(picture.dtype)
        views.append(samples.reshape(plane.height, plane.width, channels) if channels > 1 else samples)
    return tuple(views)
