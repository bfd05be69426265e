"""The weights file: safetensors, with the model's settings and a format version in its metadata."""

import json
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxvfi.errors import UserError
from jaxvfi.files import write_atomically
from jaxvfi.models.contract import Model, Variables
from jaxvfi.models.registry import build_model, model_settings
from jaxvfi.weights.checks import check_numbers, check_settings, check_variables, checksum
from jaxvfi.weights.migrations import migrated

FORMAT_VERSION = 1
_UNREADABLE = (
    safetensors.SafetensorError,
    AttributeError,
    KeyError,
    OSError,
    RecursionError,
    TypeError,
    ValueError,
)


def save_weights(path: Path, model: Model, variables: Variables) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in flatten_dict(variables, sep="/").items()}
    header = {"format_version": FORMAT_VERSION, "model": model_settings(model), "checksum": checksum(arrays)}
    write_atomically(path, safetensors.numpy.save(arrays, {"jaxvfi": json.dumps(header)}))


def load_weights(path: Path, *, check: bool = True) -> tuple[Model, Variables]:
    """The check of names and shapes traces the model, which takes about half a second."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["jaxvfi"])
            version, settings = header["format_version"], migrated(header["model"])
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        variables = unflatten_dict({name: _widened(array) for name, array in arrays.items()}, sep="/")
    except _UNREADABLE as error:
        raise UserError(f"{path}: not a jaxvfi weights file, or a damaged one ({error})") from error
    if version != FORMAT_VERSION:
        raise UserError(f"{path}: weights format {version} needs a newer jaxvfi")
    if "checksum" in header and header["checksum"] != checksum(arrays):
        raise UserError(f"{path}: it is damaged: its arrays do not match the checksum in its metadata")
    check_numbers(arrays, path)
    try:
        model = build_model(settings)
        check_settings(model)
    except UserError as error:
        raise UserError(f"{path}: {error}") from error
    if check:
        check_variables(model, variables, path)
    return model, variables


def _widened(array: np.ndarray) -> np.ndarray:
    """A file may hold float16 to save space. Models compute with float32."""
    return array.astype(np.float32) if array.dtype == np.float16 else array
