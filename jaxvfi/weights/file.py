"""The weights file: safetensors, with the model's settings and a format version in its metadata."""

import json
from pathlib import Path

import numpy as np
import safetensors
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxvfi.errors import UserError
from jaxvfi.files import write_atomically
from jaxvfi.models.contract import Model, Variables, variable_shapes
from jaxvfi.models.registry import build_model, model_settings

FORMAT_VERSION = 1


def save_weights(path: Path, model: Model, variables: Variables) -> None:
    arrays = {name: np.asarray(array, order="C") for name, array in flatten_dict(variables, sep="/").items()}
    header = {"format_version": FORMAT_VERSION, "model": model_settings(model)}
    write_atomically(path, safetensors.numpy.save(arrays, {"jaxvfi": json.dumps(header)}))


def load_weights(path: Path, *, check: bool = True) -> tuple[Model, Variables]:
    """The check of names and shapes traces the model, which takes about half a second."""
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["jaxvfi"])
            version, settings = header["format_version"], dict(header["model"])
            arrays = file.get_tensors()
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise UserError(f"{path}: not a jaxvfi weights file, or a damaged one ({error})") from error
    if version != FORMAT_VERSION:
        raise UserError(f"{path}: weights format {version} needs a newer jaxvfi")
    model, variables = build_model(settings), unflatten_dict(arrays, sep="/")
    if check:
        check_variables(model, variables, path)
    return model, variables


def check_variables(model: Model, variables: Variables, source: Path) -> None:
    """Refuse variables whose names or shapes are not the model's."""
    template = variable_shapes(model)
    expected, found = (
        {name: array.shape for name, array in flatten_dict(tree, sep="/").items()}
        for tree in (template, variables)
    )
    for name in sorted(expected.keys() | found.keys()):
        if expected.get(name) != found.get(name):
            raise UserError(
                f"{source}: '{name}' is {found.get(name, 'missing')}, "
                f"but a '{model.kind}' model needs {expected.get(name, 'no such array')}"
            )
