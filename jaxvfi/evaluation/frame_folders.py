"""Where a predicted frame lies on disk: `DIR/DATA/CLIP/FIRST-TARGET-LAST.png`, by frame numbers from 0."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import numpy as np

from jaxvfi.data.sets.examples import Example
from jaxvfi.errors import UserError
from jaxvfi.images import list_images, read_image, write_image


def folder_name(name: str) -> str:
    """For a model or a data set: the last part of its path, with the subset if there is one."""
    return (
        re.sub(r"[^\w.-]+", "_", PurePosixPath(name.replace("\\", "/").replace("/:", ":")).name).strip("._")
        or "data"
    )


def distinct_folder_names(names: Sequence[str], taken: Sequence[str] = ()) -> list[str]:
    """Numbered if that is needed to keep them apart, on a disk that ignores case too."""
    names = [folder_name(name) for name in names]
    if len({*taken, *map(str.casefold, names)}) == len(names) + len(taken):
        return names
    return [f"{number}-{name}" for number, name in enumerate(names, 1)]


def write_frames(folder: Path, data: str, example: Example, frames: Sequence[np.ndarray]) -> None:
    for index, frame in enumerate(frames):
        write_image(_path(folder / folder_name(data), example, index), frame)


def read_frames(folder: Path, data: str, example: Example) -> list[np.ndarray]:
    """DATA may be left out. The frame of a clip that is one triplet may be `CLIP.png`, or alone in CLIP/."""
    root = inner if (inner := folder / folder_name(data)).is_dir() else folder
    frames = []
    for index, target in enumerate(example.targets):
        path = _path(root, example, index)
        if not path.is_file() and example.name == example.clip and len(example.targets) == 1:
            beside = path.parent.with_name(f"{path.parent.name}.png")
            found = [beside] if beside.is_file() else list_images(path.parent) if path.parent.is_dir() else []
            path = found[0] if len(found) == 1 else path
        if not path.is_file():
            raise UserError(f"{path}: no such frame. `--save-frames DIR` shows the layout for this data.")
        frames.append(frame := read_image(path))
        if frame.shape != target.shape:
            sizes = (f"{picture.shape[1]}x{picture.shape[0]}" for picture in (frame, target))
            raise UserError("{}: it is {}, but the true frame is {}.".format(path, *sizes))
    return frames


def _path(root: Path, example: Example, index: int) -> Path:
    # A clip's name may come from a list in the data set, and must not lead out of the folder.
    parts = ("__" if part == ".." else part for part in re.split(r"[/\\:]", example.clip) if part)
    first, *targets, last = example.numbers
    return root.joinpath(*parts, f"{first}-{targets[index]}-{last}.png")
