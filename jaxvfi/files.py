"""Where files go, and writing them whole or not at all."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxvfi.errors import UserError


def local_path(path: str | Path) -> Path:
    """Where to write. An address or a lone dash would otherwise become a local file of that name."""
    # `Path` has already made one slash of two. A single letter is a drive.
    if re.match(r"[A-Za-z][\w+.-]+:[/\\]", str(path)):
        raise UserError(
            f"{path}: only local paths can be written, not addresses. Mount it, or copy it later."
        )
    if str(path) == "-":
        raise UserError("This cannot be written to standard output. Give a path in place of '-'.")
    return Path(path).expanduser()


@contextmanager
def atomic_path(path: Path) -> Iterator[Path]:
    """Yield a temporary path that takes the name `path` once the block has finished without error."""
    local_path(path)
    temporary = path.with_name(f".{uuid.uuid4().hex[:12]}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        temporary.replace(path)
    except OSError as error:
        raise UserError(f"{path}: cannot write it: {error.strerror or error}") from error
    finally:
        if temporary.exists():
            temporary.unlink()


def write_atomically(path: Path, content: bytes) -> None:
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")


def check_writable(path: Path) -> None:
    """So that a bad output path surfaces before the work, not after it."""
    local_path(path)
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if (path.exists() and not path.is_file()) or not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"{path}: cannot write a file there.")
