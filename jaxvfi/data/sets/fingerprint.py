"""Telling whether data has changed."""

import hashlib
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from jaxvfi.data.sets.clips import Clip

_SAMPLED_FILES = 512
_SAMPLED_BYTES = 2**28


class Fingerprint(NamedTuple):
    portable: str
    """Of clip names, file sizes and a sample of the contents: it survives a move to another disk."""
    strict: str
    """Also of the times at which the files were written: what a cache is keyed by."""


def fingerprint(clips: Iterable[Clip], other_files: Iterable[Path] = ()) -> Fingerprint:
    portable, times = hashlib.sha256(), hashlib.sha256()
    paths: dict[str, None] = {}
    in_memory = []
    for clip in clips:
        portable.update(ascii(clip.name).encode())
        paths.update(dict.fromkeys(map(str, clip.files)))
        if not clip.files:
            in_memory.append(clip)
    for clip in in_memory[:: len(in_memory) // _SAMPLED_FILES + 1]:
        portable.update(clip.signature.encode())
    if len(in_memory) >= _SAMPLED_FILES:  # Nothing vouches for those left unread, so no cache is reused.
        times.update(uuid.uuid4().bytes)
    for path in other_files:
        portable.update(ascii(path.parts[-2:]).encode())
        paths[str(path)] = None
    stride = len(paths) // _SAMPLED_FILES + 1
    share = _SAMPLED_BYTES // max(1, min(len(paths), _SAMPLED_FILES))
    for number, path in enumerate(map(Path, paths)):
        try:
            status = path.stat()
            if number % stride == 0:
                with path.open("rb") as file:
                    portable.update(file.read(min(share, status.st_size)))
        except OSError:  # Whoever reads its frames names it.
            portable.update(b"unreadable")
            continue
        portable.update(f"{status.st_size};".encode())
        times.update(f"{status.st_mtime_ns};".encode())
    return Fingerprint(portable.hexdigest()[:32], portable.hexdigest() + times.hexdigest())
