"""Finding the clips in a tree of folders."""

import os
from pathlib import Path

from jaxvfi.data.sets.clips import Clip, ImageClip, VideoClip
from jaxvfi.images import is_image, natural_order
from jaxvfi.video.suffixes import VIDEO_SUFFIXES


def find_clips(root: Path) -> list[Clip]:
    """Every video under `root`, and every folder of three or more pictures."""
    clips: list[Clip] = []
    folders, seen = [root], set()
    while folders:
        folder = folders.pop()
        if (real := folder.resolve()) in seen:  # Links may form a loop.
            continue
        seen.add(real)
        entries = listing(folder)
        if len(images := [entry.name for entry in entries if is_image(entry)]) >= 3:
            clips.append(ImageClip(folder.relative_to(root).as_posix(), folder, images))
        others = [entry for entry in entries if not is_image(entry)]
        videos = [entry for entry in others if entry.suffix.lower() in VIDEO_SUFFIXES and not entry.is_dir()]
        clips += [VideoClip(video.relative_to(root).as_posix(), video) for video in videos]
        folders += [entry for entry in reversed(others) if entry.is_dir()]
    return clips


def listing(folder: Path) -> list[Path]:
    """In natural order, without hidden files and the shadow tree that macOS adds to archives."""
    names = (name for name in os.listdir(folder) if not name.startswith(".") and name != "__MACOSX")  # noqa: PTH208
    return [folder / name for name in sorted(sorted(map(Path, names)), key=natural_order)]
