"""Several videos in one call, and the names that outputs get when none is given."""

import itertools
import os
import re
from collections.abc import Callable
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.images import list_images
from jaxvfi.reporting import Reporter
from jaxvfi.video.numbering import Numbering
from jaxvfi.video.read.image_files import FRAME_SUFFIXES
from jaxvfi.video.read.image_source import is_animated
from jaxvfi.video.read.paths import PathName
from jaxvfi.video.retime.options import Timing
from jaxvfi.video.retime.summary import Summary, rate_text
from jaxvfi.video.suffixes import VIDEO_SUFFIXES
from jaxvfi.video.write.animations import ANIMATION_SINKS
from jaxvfi.video.write.codecs import CODECS, Encoding, find_codec
from jaxvfi.video.write.containers import CONTAINERS

_SUFFIXES = VIDEO_SUFFIXES | FRAME_SUFFIXES | {".vob", ".m2v", ".nut", ".dv", ".apng"}
_LABELLED = re.compile(r"(.+?)(_([\d.]+(fps|x|x-slow)|ramp|blur|compare))+(-\d+)?")


def batch_of(paths: list[Path]) -> list[Path] | None:
    """The videos, if the paths are several or a folder of them, and not the frames of one."""
    if len(paths) > 1:
        if all(path.suffix.lower() in FRAME_SUFFIXES and not _is_video(path) for path in paths):
            return None
        return [video for path in paths for video in _videos_in(path) or [path]]
    return _videos_in(paths[0]) if paths else None


def run_batch(
    videos: list[Path],
    target: PathName | None,
    timing: Timing,
    wishes: Encoding,
    overwrite: bool,
    run: Callable[[Path, Path], Summary],
    reporter: Reporter,
) -> list[Summary]:
    """A video that fails has an `error` in its summary, and the rest go on."""
    folder = None if target is None else Path(target)
    is_file_name = (
        folder and (folder.suffix or str(folder) == "-") and not str(target).endswith(("/", os.sep))
    )
    if folder and not folder.is_dir() and (folder.exists() or is_file_name):
        raise UserError(f"{folder}: several videos need a folder as their output")
    stems, taken = {video.with_suffix("") for video in videos}, {video.resolve() for video in videos}
    summaries, written = [], set[Path]()
    for number, video in enumerate(videos, 1):
        output = (
            folder / (video.stem + _suffix(video, wishes)) if folder else _beside([video], timing, wishes)
        )
        summary = Summary(source=video, output=output)
        labelled = _LABELLED.fullmatch(video.stem)
        if not folder and labelled and video.with_name(labelled[1]) in stems:
            continue  # An earlier run's output.
        if output.resolve() in written or (folder and output.resolve() in taken):
            summary.error = f"{output}: an input or another output has this name"
        elif output.exists() and not (overwrite and folder):
            summary.skipped = True
        else:
            reporter.say(f"[{number}/{len(videos)}] {video}")
            try:
                summary = run(video, output)
            except Exception as error:
                summary.error = str(error) if isinstance(error, UserError) else repr(error)
                reporter.say(f"Failed: {summary.error}")
        written.add(output.resolve())
        summaries.append(summary)
    return summaries


def new_name(paths: list[Path], timing: Timing, wishes: Encoding) -> Path:
    """Beside the input, and not yet in use."""
    if str(paths[0]) == "-":
        raise UserError("Give -o for a video that is read from standard input.")
    name = _beside(paths, timing, wishes)
    stem, suffix = (name.stem, name.suffix) if _suffix(paths[0], wishes, len(paths)) else (name.name, "")
    others = (name.with_name(f"{stem}-{number}{suffix}") for number in itertools.count(2))
    return next(path for path in itertools.chain([name], others) if not os.path.lexists(path))


def _beside(paths: list[Path], timing: Timing, wishes: Encoding) -> Path:
    labels = {
        f"{rate_text(timing.slowmo)}x-slow": timing.slowmo != 1,
        "ramp": bool(timing.speed),
        f"{rate_text(timing.fps or timing.slowmo)}fps": timing.fps is not None,
        f"{rate_text(timing.factor or timing.slowmo)}x": timing.factor not in (None, 1),
        "blur": bool(timing.shutter),
        "compare": wishes.compare,
    }
    label = "_".join(text for text, applies in labels.items() if applies) or "1x"
    path, suffix = paths[0], _suffix(paths[0], wishes, len(paths))
    path = path.resolve() if path.name in ("", "..") else path
    numbering = Numbering.of(path)
    stem = path.name if path.is_dir() else numbering.prefix.strip("._- ") if numbering else path.stem
    name = f"{stem or 'frames'}_{label}"
    return path.with_name(name + suffix if suffix else name.replace(".", "_"))


def _suffix(path: Path, wishes: Encoding, count: int = 1) -> str:
    """The input's own, if that can be written with the codec. Frames stay frames, in a folder."""
    suffix, codec = path.suffix.lower(), find_codec(wishes.codec).name if wishes.codec else None
    if (count > 1 or path.is_dir() or Numbering.of(path)) and wishes == Encoding(compare=wishes.compare):
        return ""
    if not codec and (suffix in CONTAINERS or suffix in ANIMATION_SINKS or (suffix == ".png" and count == 1)):
        return ".apng" if suffix == ".png" else path.suffix
    if suffix in CONTAINERS and (codec in CONTAINERS[suffix].codecs or codec not in CODECS):
        return path.suffix
    return next((one for one in (".mp4", ".mov") if not codec or codec in CONTAINERS[one].codecs), ".mkv")


def _videos_in(folder: Path) -> list[Path] | None:
    """A picture beside each video is its poster; a video among many pictures is not what is meant."""
    if not folder.is_dir():
        return None
    files = list_images(folder, _SUFFIXES)
    videos = [path for path in files if _is_video(path)]
    return videos if videos and 2 * len(videos) >= len(files) else None


def _is_video(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() not in FRAME_SUFFIXES or is_animated(path))
