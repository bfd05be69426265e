"""Where files go, and writing them whole or not at all."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any, cast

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


def run_path(path: str | Path) -> Path:
    """A training directory, or a file in one: a local path, or a `gs://` address as Orbax's kind of path."""
    if not (match := re.match(r"gs:/+(.*)", str(path))):
        return local_path(path)
    if not find_spec("gcsfs"):
        raise UserError(f"{path}: a gs:// address needs gcsfs: install jaxvfi with its 'gcs' extra.")
    import fsspec.config
    from etils import epath

    # Other hosts and Orbax write there too, which a remembered listing would hide.
    fsspec.config.conf.setdefault("gcs", {}).setdefault("use_listings_cache", False)
    address = epath.Path(f"gs://{match[1]}")
    with _bucket_errors(address, "reach"):
        address.exists()
    return cast(Path, address)


def resolved(path: Path) -> Path:
    return path if is_in_bucket(path) else path.resolve()


def is_in_bucket(path: str | Path) -> bool:
    return str(path).startswith("gs://")


@contextmanager
def _bucket_errors(path: object, verb: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # Those of gcsfs, google-auth and TensorFlow share no other base.
        reason = "no such bucket" if isinstance(error, FileNotFoundError) else str(error).partition("\n")[0]
        raise UserError(f"{path}: cannot {verb} it: {reason}") from error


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
    if is_in_bucket(path):  # An object appears only once it is whole.
        with _bucket_errors(path, "write"):
            path.write_bytes(content)
        return
    with atomic_path(path) as temporary:
        temporary.write_bytes(content)


def write_json(path: Path, content: Any) -> None:
    write_atomically(path, json.dumps(content, indent=2).encode() + b"\n")


def empty_folder(path: Path, overwrite: bool) -> Path:
    """A folder to fill, which need not exist yet."""
    folder = local_path(path)
    if folder.exists() and not folder.is_dir():
        raise UserError(f"{folder}: it is a file, not a folder")
    if any(folder.glob("*")) and not overwrite:
        raise UserError(f"{folder}: it already holds files. Choose another folder, or add --overwrite.")
    return folder


def check_writable(path: Path) -> None:
    """So that a bad output path surfaces before the work, not after it."""
    if is_in_bucket(path):
        return
    local_path(path)
    nearest = next(folder for folder in path.absolute().parents if folder.exists())
    if (path.exists() and not path.is_file()) or not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise UserError(f"{path}: cannot write a file there.")
