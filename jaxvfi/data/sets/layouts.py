"""Each layout on disk, described once for training, evaluation and the TFDS builders."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from jaxvfi.data.sets.clips import Clip, ImageClip, VideoClip
from jaxvfi.data.sets.dataset import Dataset, Protocol
from jaxvfi.data.sets.folders import find_clips, listing
from jaxvfi.data.sets.high_resolution import x4k1000fps, xiph
from jaxvfi.data.sets.tfds_prepared import open_prepared
from jaxvfi.errors import UserError
from jaxvfi.images import is_image

_UCF101_FRAMES = ("frame_00.png", "frame_01_gt.png", "frame_02.png")
_SNU_LEVELS = ("easy", "medium", "hard", "extreme")
_ADOBE_TEST_VIDEOS = frozenset(
    ["720p_240fps_1", "gopr9635", "gopr9637a", "img_0004a", "img_0015", "img_0023", "img_0179", "img_0183"]
)
_EIGHT_TIMES = Protocol(gap=8, every=8, per_clip=0)


def open_path(path: Path, name: str) -> Dataset:
    """A file or folder, whose kind is seen from its layout."""
    if not path.is_dir():
        return _open_file(path, name)
    # An archive often unpacks into a folder of its own.
    entries = listing(path)
    for root in [path, *entries] if len(entries) == 1 and entries[0].is_dir() else [path]:
        for layout in _LAYOUTS:
            if dataset := layout(root, name):
                if not (dataset.train or dataset.test):
                    raise UserError(f"{name}: it has the layout of a data set, but no examples.")
                return dataset
    if not (clips := find_clips(path)):
        raise UserError(f"{name}: no videos, and no folder of three or more frames.")
    return Dataset(name, clips, clips)


def _open_file(path: Path, name: str) -> Dataset:
    if path.name in [f"test-{level}.txt" for level in _SNU_LEVELS]:
        return Dataset(name, test=_snu_clips(path))
    if is_image(path):
        raise UserError(f"{name}: a single picture. Give the folder that holds the frames.")
    clips = [VideoClip(path.stem, path)]
    return Dataset(name, clips, clips)


def _vimeo(root: Path, name: str) -> Dataset | None:
    for prefix, length in (("tri", 3), ("sep", 7)):
        lists = [root / f"{prefix}_{split}list.txt" for split in ("train", "test")]
        if any(path.exists() for path in lists):
            # The test-only download keeps its frames in target/.
            folder = root / ("target" if (root / "target").is_dir() else "sequences")
            members = [f"im{number + 1}.png" for number in range(length)]
            train, test = (
                [ImageClip(line, folder / line, members) for line in _lines(path)] if path.exists() else []
                for path in lists
            )
            return Dataset(name, train, test, protocol=Protocol(gap=length - 1))
    return None


def _ucf101(root: Path, name: str) -> Dataset | None:
    root = inner if (inner := root / "ucf101_interp_ours").is_dir() else root
    folders = [entry for entry in listing(root) if entry.is_dir()] or [root]
    if not any((folder / _UCF101_FRAMES[1]).exists() for folder in folders):
        return None
    folders = [folder for folder in folders if any((folder / frame).exists() for frame in _UCF101_FRAMES)]
    return Dataset(name, test=[ImageClip(folder.name, folder, _UCF101_FRAMES) for folder in folders])


def _middlebury(root: Path, name: str) -> Dataset | None:
    if not ((root / "other-data").is_dir() or (root / "other-gt-interp").is_dir()):
        return None
    members = ("other-data/{}/frame10.png", "other-gt-interp/{}/frame10i11.png", "other-data/{}/frame11.png")
    scenes = [entry.name for entry in listing(root / "other-gt-interp") if entry.is_dir()]
    clips = [ImageClip(scene, root, [member.format(scene) for member in members]) for scene in scenes]
    return Dataset(name, test=clips)


def _snu_film(root: Path, name: str) -> Dataset | None:
    folder = inner if (inner := root / "eval_modes").is_dir() else root
    lists = {level: folder / f"test-{level}.txt" for level in _SNU_LEVELS}
    subsets = [
        Dataset(f"{name}:{level}", test=_snu_clips(path)) for level, path in lists.items() if path.exists()
    ]
    clips = [clip for subset in subsets for clip in subset.test]
    return Dataset(name, test=clips, subsets=subsets) if subsets else None


def _snu_clips(path: Path) -> list[Clip]:
    folder = path.absolute().parent
    root = folder.parent if folder.name == "eval_modes" else folder
    clips: list[Clip] = []
    for line in _lines(path):
        members = [word.removeprefix("data/SNU-FILM/") for word in line.split()]
        if len(members) != 3:
            raise UserError(f"{path}: a line must hold three paths, not {line!r}.")
        clips.append(ImageClip(f"{path.stem}/{PurePosixPath(members[1]).with_suffix('')}", root, members))
    return clips


def _adobe240(root: Path, name: str) -> Dataset | None:
    folder = root if root.absolute().name == "original_high_fps_videos" else root / "original_high_fps_videos"
    if not folder.is_dir():
        return None
    splits: dict[bool, list[Clip]] = {False: [], True: []}
    for clip in find_clips(folder):
        splits[Path(clip.name).stem.lower() in _ADOBE_TEST_VIDEOS].append(clip)
    return Dataset(name, splits[False], splits[True], protocol=_EIGHT_TIMES)


def _split_folders(root: Path, name: str) -> Dataset | None:
    """train/ beside val/, validation/ or test/. Adobe240's frames have all three, with numbered folders."""
    present = {entry.name for entry in listing(root) if entry.is_dir()}
    if "train" not in present or not present & {"val", "validation", "test"}:
        return None
    train, val, test = (
        find_clips(root / split) if split in present else []
        for split in ("train", "val" if "val" in present else "validation", "test")
    )
    is_adobe = {"validation", "test"} <= present and all(
        clip.name.isdecimal() and clip.length > _EIGHT_TIMES.gap for clip in test
    )
    return Dataset(name, train, test or val, val, _EIGHT_TIMES if is_adobe else Protocol())


_LAYOUTS: tuple[Callable[[Path, str], Dataset | None], ...] = (
    open_prepared,
    _vimeo,
    _middlebury,
    _snu_film,
    _adobe240,
    x4k1000fps,
    xiph,
    _split_folders,
    _ucf101,
)


def _lines(path: Path) -> list[str]:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: not UTF-8 text.") from error
    return list(dict.fromkeys(line for line in map(str.strip, text.splitlines()) if line))
