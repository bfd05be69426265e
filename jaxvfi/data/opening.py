"""From anything that users may give as data to a `Dataset`."""

import re
from pathlib import Path

from jaxvfi.data.config import DataConfig
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.layouts import open_path
from jaxvfi.data.sets.tfds_prepared import newest_prepared, open_prepared
from jaxvfi.data.store.pack_format import PACK_SUFFIX, open_pack
from jaxvfi.errors import UserError

_OWN_BUILDERS = ("adobe240", "middlebury_other", "snu_film", "ucf101_triplets", "vimeo90k")
"""They run on first use, on the files in TFDS's folder for manual downloads."""
_TFDS_NAME = re.compile(r"(?P<builder>[a-z]\w*)(/(?P<config>\w[\w.-]*))?(:(?P<version>\d+\.\d+\.\d+))?")


def open_dataset(source: str | Path) -> Dataset:
    """Open a path, whose kind is seen from its layout, or the name of a TFDS data set."""
    if not str(source):
        raise UserError("The data path is empty.")
    path, name = Path(source).expanduser(), str(source)
    try:
        if path.suffix.lower() == PACK_SUFFIX and path.is_file():
            return open_pack(path, name)
        if path.exists():
            return open_path(path, name)
    except OSError as error:
        raise UserError(f"{error.filename or source}: {error.strerror}") from error
    return _open_tfds(name)


def _open_tfds(name: str) -> Dataset:
    """By `builder[/config][:version]`. A name that is nobody's is taken for a mistyped path."""
    if not (match := _TFDS_NAME.fullmatch(name)):
        raise UserError(f"{name}: no such file or folder.")
    folder: Path | None
    if match["builder"] in _OWN_BUILDERS:
        from jaxvfi.data.tfds_builders import prepare  # It imports TFDS.

        folder = prepare(match["builder"], match["config"])
    else:
        folder = newest_prepared(name, match["builder"], match["config"], match["version"])
    if not (folder and (dataset := open_prepared(folder, name))):
        raise UserError(f"{name}: no such file or folder, nor prepared TFDS data set.")
    return dataset


def open_with_validation(config: DataConfig) -> tuple[Dataset, Dataset | None]:
    return open_dataset(config.path), open_dataset(config.val_path) if config.val_path else None
