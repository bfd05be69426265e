"""Opening a video file, and nothing but that file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import check_size

# FFmpeg would render these text files as pictures of a terminal.
_TEXT_FORMATS = frozenset({"tty", "bin", "xbin", "adf", "idf"})
# Times that PyAV would have FFmpeg invent are wrong where frames are reordered, as in AVI.
_OPTIONS = {"protocol_whitelist": "none", "fflags": "-genpts"}
# Before version 19, PyAV refuses tags that are not UTF-8 unless told otherwise.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "surrogateescape"} if av.__version__ < "19" else {}


@contextmanager
def open_container(path: Path) -> Iterator[InputContainer]:
    """FFmpeg gets an open file and no protocol, so neither a name nor a playlist can lead it elsewhere."""
    try:
        if path.exists() and not path.is_file():
            raise UserError(f"{path}: not a plain file")
        file = path.open("rb")
    except OSError as error:
        raise UserError(f"{path}: {error.strerror}") from error
    with file:
        if not path.stat().st_size:
            raise UserError(f"{path}: the file is empty")
        with open_stream(file, path) as container:
            yield container


@contextmanager
def open_stream(file: Any, name: Path) -> Iterator[InputContainer]:
    try:
        container = av.open(file, "r", container_options=_OPTIONS, **LENIENT_TAGS)
    except (av.FFmpegError, OSError) as error:
        raise UserError(f"{name}: not a video, or a damaged or truncated one") from error
    with container:
        if container.format.name in _TEXT_FORMATS:
            raise UserError(f"{name}: not a video")
        yield container


def main_stream(container: InputContainer, path: Path) -> av.VideoStream:
    """The video itself, and not its cover art."""
    streams = [stream for stream in container.streams.video if not is_cover(stream)]
    if not streams:
        raise UserError(f"{path}: it holds no video" + (", only sound" if container.streams.audio else ""))
    stream = max(streams, key=lambda stream: bool(stream.disposition & Disposition.default))
    if stream.codec_context is None:
        raise UserError(f"{path}: there is no decoder for its video")
    return stream


def is_cover(stream: av.stream.Stream) -> bool:
    return bool(stream.disposition & Disposition.attached_pic)


def check_frame_size(path: Path, height: int, width: int) -> None:
    try:
        check_size(height, width)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
