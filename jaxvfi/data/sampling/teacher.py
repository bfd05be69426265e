"""A user's own flow files, in place of the OpenCV teacher."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from jaxvfi.data.batch import FLOW_STRIDE, Needs
from jaxvfi.data.config import DataConfig
from jaxvfi.data.records import Record
from jaxvfi.data.sampling.tiles import Frames, Size, estimate_flows
from jaxvfi.data.sets.clips import Clip
from jaxvfi.data.sets.triplets import Triplet
from jaxvfi.errors import UserError

_FLO_TAG = b"PIEH"


def teacher_folder(config: DataConfig, needs: Needs) -> Path | None:
    if not (needs.teacher and config.teacher_path):
        return None
    folder = Path(config.teacher_path).expanduser()
    if not any(folder.rglob("*.flo")):
        raise UserError(f"{folder}: no such folder, or no .flo files in it.")
    return folder


def taught(triplets: list[Triplet], clip: Clip, folder: Path | None) -> list[Triplet]:
    """The triplets that have both their flow files, if such files are in use."""
    if folder is None:
        return triplets
    return [triplet for triplet in triplets if all(path.exists() for path in _files(folder, clip, triplet))]


def frames_with_flows(
    frames: Frames, size: Size, needs: Needs, clip: Clip, triplet: Triplet, folder: Path | None
) -> Record:
    """Three frames that were resized to `size`, with the flow that is needed over the whole of them."""
    whole = {"frames": frames}
    if folder:
        flows = [_read_flo(path, size) for path in _files(folder, clip, triplet)]
        whole["teacher"], needs = np.concatenate(flows, axis=-1), replace(needs, teacher=False)
    return whole | estimate_flows(frames, needs)


def _files(folder: Path, clip: Clip, triplet: Triplet) -> list[Path]:
    return [folder / clip.name / f"{triplet.target}_{end}.flo" for end in (triplet.first, triplet.last)]


def _read_flo(path: Path, size: Size) -> np.ndarray:
    """Middlebury's format, at any resolution, as the flow of frames resized to `size`."""
    try:
        content = path.read_bytes()
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    width, height = (int.from_bytes(content[start : start + 4], "little") for start in (4, 8))
    if not (content.startswith(_FLO_TAG) and width * height and len(content) == 12 + 8 * width * height):
        raise UserError(f"{path}: not a whole .flo file.")
    flow = np.frombuffer(content, "<f4", offset=12).reshape(height, width, 2)
    if abs(width * size[0] / (height * size[1]) - 1) > 0.1:
        raise UserError(f"{path}: its size, {width}x{height}, is not in the proportions of the frames.")
    # The format marks unknown vectors with huge values.
    if not (np.abs(flow) < 2 * max(height, width)).all():
        raise UserError(f"{path}: some of its vectors are unknown or not finite.")
    grid = (size[1] // FLOW_STRIDE, size[0] // FLOW_STRIDE)
    method = cv2.INTER_AREA if grid[0] < width else cv2.INTER_LINEAR
    return cv2.resize(flow, grid, interpolation=method) * np.array([size[1] / width, size[0] / height], "f4")
