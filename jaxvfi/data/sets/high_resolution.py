"""The layouts and protocols of the 4K benchmarks, as their authors' scripts have them."""

import re
from dataclasses import replace
from pathlib import Path

from jaxvfi.data.sets.clips import Clip, ImageClip
from jaxvfi.data.sets.dataset import Dataset, Protocol
from jaxvfi.data.sets.folders import find_clips
from jaxvfi.errors import UserError

_X_TEST = Protocol(gap=32, positions=tuple(range(4, 32, 4)), every=32, per_clip=0)
_XIPH = Protocol(gap=2, every=2, per_clip=49)
_XIPH_CLIPS = (
    *("BoxingPractice", "Crosswalk", "DrivingPOV", "FoodMarket"),
    *("FoodMarket2", "RitualDance", "SquareAndTimelapse", "Tango"),
)


def x4k1000fps(root: Path, name: str) -> Dataset | None:
    """Sim et al., 2021: test/TypeN/TESTnn/, or that test folder itself, with train/ and val/ if present."""
    for folder in (root, root / "test", root / "encoded_test"):
        if any(re.match(r"TEST\d\d", entry.name) for entry in folder.glob("Type[123]/TEST*")):
            train, val = (
                find_clips(path) if path.is_dir() else [] for path in (root / "train", root / "val")
            )
            test = [clip for clip in find_clips(folder) if clip.name.startswith("Type")]
            return Dataset(name, train, test, val, _X_TEST)
    return None


def xiph(root: Path, name: str) -> Dataset | None:
    """Niklaus and Liu, 2020: CLIP-001.png and on in one folder, or CLIP/001.png."""
    members = [f"{number:03}.png" for number in range(1, 100)]
    for separator in "-/":
        missing = [clip for clip in _XIPH_CLIPS if not (root / f"{clip}{separator}{members[0]}").is_file()]
        if not missing:
            clips: list[Clip] = [
                ImageClip(clip, root, [clip + separator + member for member in members])
                for clip in _XIPH_CLIPS
            ]
            subsets = [
                Dataset(f"{name}:2K", test=clips, protocol=replace(_XIPH, view="half")),
                Dataset(f"{name}:4K", test=clips, protocol=replace(_XIPH, view="centre")),
            ]
            return Dataset(name, test=clips, protocol=_XIPH, subsets=subsets)
        if separator == "-" and len(_XIPH_CLIPS) - len(missing) > 1:  # They would be read as one clip.
            raise UserError(f"{name}: it has the layout of Xiph, but lacks {', '.join(missing)}.")
    return None
