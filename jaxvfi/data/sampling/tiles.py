"""From three frames to square examples: resizing, flow and cutting.

A tile is a record with the fields of one example of a `Batch`, at any size of at least the crop.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxvfi.data.batch import FLOW_STRIDE, Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.records import Record
from jaxvfi.flow.estimate import luma, one_way_flow, pair_flow
from jaxvfi.flow.settings import FlowSettings

Size = tuple[int, int]
Frames = UInt8[np.ndarray, "n h w 3"]

TEACHER_FLOW = FlowSettings(max_pixels=600_000, dis_patch_stride=4, dis_descent_steps=25)
TEXTURE_SIDE = 512
_PICTURES = ("frames", "flow", "teacher")
# Pixels on each side of the cells that change is measured in.
_CELL = 8


def scaled_size(shape: Sequence[int], max_pixels: int, scale: float = 1.0) -> Size:
    height, width = shape[:2]
    if 0 < max_pixels < height * width:
        scale *= math.sqrt(max_pixels / (height * width))
    return max(1, int(height * scale)), max(1, int(width * scale))


def draw_size(rng: np.random.Generator, shape: Sequence[int], config: DataConfig) -> Size:
    """A size for frames of this shape. Shrinking stops at the tile; frames under the crop grow to it."""
    size = scaled_size(shape, config.max_pixels, rng.choice(config.scales))
    shorter = min(shape[:2])
    least = max(min(config.tile_side, shorter), config.crop)
    return size if min(size) >= least else (shape[0] * least // shorter, shape[1] * least // shorter)


def resize(frame: np.ndarray, size: Size) -> np.ndarray:
    if frame.shape[:2] == size:
        return frame
    return cv2.resize(
        frame, size[::-1], interpolation=cv2.INTER_AREA if size < frame.shape[:2] else cv2.INTER_CUBIC
    )


def resize_frames(frames: Sequence[np.ndarray], size: Size) -> Frames:
    """At `size`, less an odd last row or column, which has no whole cell of flow."""
    height, width = (side - side % FLOW_STRIDE for side in size)
    return np.stack([resize(frame, size)[:height, :width] for frame in frames])


def estimate_flows(frames: Frames, needs: Needs) -> Record:
    """The `flow` and `teacher` of whole frames, as far as they are needed."""
    flows = {}
    first, target, last = (luma(frame) for frame in frames)
    if needs.flow:
        flow = pair_flow(first, last, needs.flow)
        flows["flow"] = _at_stride(flow, first.shape, needs.flow, needs.flow.training_stride)
    if needs.teacher:
        teacher = np.concatenate([one_way_flow(target, end, TEACHER_FLOW) for end in (first, last)], axis=-1)
        flows["teacher"] = _at_stride(teacher, first.shape, TEACHER_FLOW, FLOW_STRIDE)
    return flows


def _at_stride(
    flow: np.ndarray, size: Size, settings: FlowSettings, stride: int
) -> Float[np.ndarray, "h w 4"]:
    if (factor := settings.stride(*size) // stride) > 1:
        flow = cv2.resize(flow, None, fx=factor, fy=factor, interpolation=cv2.INTER_LINEAR)
    return flow[: size[0] // stride, : size[1] // stride]


def tile_count(size: Size, config: DataConfig) -> int:
    """How many tiles a frame of this size gives without much overlap."""
    return min(max(size[0] * size[1] // config.tile_side**2, 1), config.tiles_per_triplet)


def cut_tiles(rng: np.random.Generator, whole: Record, count: int, config: DataConfig) -> list[Record]:
    size = (config.tile_side, config.tile_side)
    corners = place_windows(rng, whole["frames"], size, count, config.motion_bias)
    return [compact(cut(whole, corner, size)) for corner in corners]


def place_windows(
    rng: np.random.Generator,
    frames: Sequence[np.ndarray] | Frames,
    size: Size,
    count: int,
    motion_bias: float,
) -> list[Size]:
    """Top left corners. The share `motion_bias` of the windows lie around a place where the frames differ."""
    shape = np.array(frames[0].shape[:2])
    change = cv2.absdiff(luma(frames[0]), luma(frames[-1]))
    cells = np.maximum(shape // _CELL, 1)
    weights = np.square(resize(change, (cells[0], cells[1])), dtype=float).ravel() + 1e-6
    chosen = np.unravel_index(rng.choice(weights.size, count, p=weights / weights.sum()), cells)
    room = np.maximum(shape - size, 0)
    around = (np.stack(chosen, axis=-1) + 0.5) * shape / cells - rng.uniform(0.2, 0.8, (count, 2)) * size
    anywhere = rng.integers(room + 1, size=(count, 2))
    corners = np.where(rng.random((count, 1)) < motion_bias, np.clip(around, 0, room), anywhere)
    return [(top, left) for top, left in (corners.astype(int) // FLOW_STRIDE * FLOW_STRIDE).tolist()]


def cut(tile: Record, corner: Size, size: Size) -> Record:
    """A view of a window, moved up and left to begin on a flow vector. The vectors keep their values."""
    strides = _strides(tile)
    top, left = (start - start % max(strides.values()) for start in corner)

    def window(array: np.ndarray, stride: int) -> np.ndarray:
        rows, columns = (
            slice(a // stride, (a + b) // stride) for a, b in zip((top, left), size, strict=True)
        )
        return array[..., rows, columns, :]

    return {key: window(array, strides[key]) if key in strides else array for key, array in tile.items()}


def _strides(tile: Record) -> dict[str, int]:
    return {key: tile["frames"].shape[-2] // tile[key].shape[-2] for key in _PICTURES if key in tile}


def compact(tile: Record) -> Record:
    """A copy with the types of a `Batch`."""
    types = {"t": np.float32, "flow": np.float16, "teacher": np.float16}
    return {key: np.array(array, types.get(key)) for key, array in tile.items()}


def random_crop(rng: np.random.Generator, tile: Record, side: int) -> Record:
    top, left = rng.integers((np.array(tile["frames"].shape[1:3]) - side) // FLOW_STRIDE + 1) * FLOW_STRIDE
    return cut(tile, (top, left), (side, side))


def cut_texture(rng: np.random.Generator, frame: np.ndarray, max_pixels: int) -> np.ndarray:
    """A piece of a frame, for generated scenes to be painted with."""
    frame = resize(frame, scaled_size(frame.shape, max_pixels))
    top, left = rng.integers(np.maximum(np.array(frame.shape[:2]) - TEXTURE_SIDE, 0) + 1)
    return frame[top : top + TEXTURE_SIDE, left : left + TEXTURE_SIDE].copy()


def flow_bytes(pixels: int, needs: Needs) -> int:
    strides = [needs.flow.training_stride] if needs.flow else []
    return sum(8 * (pixels // stride**2) for stride in strides + [FLOW_STRIDE] * needs.teacher)


def tile_bytes(config: DataConfig, needs: Needs) -> int:
    """The most that a tile takes in a shard, with its header and index entry."""
    return 9 * config.tile_side**2 + flow_bytes(config.tile_side**2, needs) + 400
