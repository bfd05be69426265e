"""Practical-RIFE's checkpoints: `flownet.pkl` itself, or the zip or folder that the authors ship it in."""

import io
import re
import zipfile
from pathlib import Path, PurePosixPath

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Variables, variable_shapes
from jaxvfi.models.rife4 import DESIGNS, Rife4
from jaxvfi.weights.checks import check_numbers
from jaxvfi.weights.torch_file import ERRORS, MAX_BYTES, read_member, read_tensors

CHECKPOINT_SUFFIXES = frozenset({".pkl", ".pth", ".pt", ".zip"})
_NAME = "flownet.pkl"

# Rewrites, in order, from the path of a parameter to its key in a checkpoint.
_SHARED_KEYS = {
    r"encoder/conv": "encode/cnn",
    r"encoder/head": "encode/cnn3",
    r"stem(\d)_activation": r"conv0/\1/1",
    r"stem(\d)": r"conv0/\1/0",
    r"trunk(\d)_activation": r"convblock/\1/1",
    r"trunk(\d)_beta": r"convblock/\1/beta",
    r"kernel|slope": "weight",
}
_PLAIN_KEYS = {r"trunk(\d)": r"convblock/\1/0", "head": "lastconv"}
_RESIDUAL_KEYS = {r"trunk(\d)": r"convblock/\1/conv", "head": "lastconv/0"}


def checkpoint_in(folder: Path) -> Path | None:
    """The checkpoint in this folder, or in one of its own folders."""
    found = list(folder.glob(_NAME)) or list(folder.glob(f"*/{_NAME}"))
    if len(found) > 1:
        raise UserError(f"{folder}: it holds several RIFE checkpoints. Name one, such as {min(found)}")
    return found[0] if found else None


def load_checkpoint(path: Path) -> tuple[Rife4, Variables]:
    try:
        tensors = {name.removeprefix("module."): array for name, array in _read(path).items()}
    except ERRORS as error:
        raise UserError(f"{path}: not a RIFE checkpoint, or a damaged one: {error}") from error
    # Versions 4.25 and 4.26 are one network, which nothing in their files tells apart.
    if any(name.startswith("encode.") for name in tensors):
        model = Rife4(version="4.26")
    else:
        model = Rife4(version="4.6" if "block0.convblock.0.beta" in tensors else "4.0")
    template = variable_shapes(model)
    parameters = {}
    for name, wanted in flatten_dict(template["params"], sep="/").items():
        key = _key(name, model)
        array = _to_flax(name, tensors[key]) if key in tensors else None
        if array is None or array.shape != wanted.shape:
            cause = "is missing" if array is None else f"has the shape {tensors[key].shape}"
            raise UserError(f"{path}: not one of RIFE {', '.join(DESIGNS)}, since '{key}' {cause}")
        parameters[name] = np.array(array, np.float32, order="C")
        check_numbers({key: parameters[name]}, path)
    return model, {"params": unflatten_dict(parameters, sep="/")}


def _read(path: Path) -> dict[str, np.ndarray]:
    with zipfile.ZipFile(path) as archive:
        # By whole name: macOS adds a `._flownet.pkl` that holds no weights.
        inner = [name for name in archive.namelist() if PurePosixPath(name).name == _NAME]
        if not inner:
            return read_tensors(archive)
        if len(inner) > 1:
            raise ValueError(f"it holds more than one {_NAME}")
        with zipfile.ZipFile(io.BytesIO(read_member(archive, inner[0], MAX_BYTES))) as checkpoint:
            return read_tensors(checkpoint)


def _key(name: str, model: Rife4) -> str:
    rules = _SHARED_KEYS | (_RESIDUAL_KEYS if DESIGNS[model.version].residual else _PLAIN_KEYS)
    for pattern, replacement in rules.items():
        name = re.sub(pattern, replacement, name)
    return name.replace("/", ".")


def _to_flax(name: str, tensor: np.ndarray) -> np.ndarray:
    if tensor.ndim != 4:
        return tensor
    if name.endswith("beta"):
        return tensor.squeeze()
    if name.endswith("head/kernel"):
        return tensor[:, :, ::-1, ::-1].transpose(2, 3, 0, 1)
    return tensor.transpose(2, 3, 1, 0)
