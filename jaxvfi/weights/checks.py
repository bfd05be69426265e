"""Refusing weights that are damaged, or that describe a model nobody could run, before any work."""

import zlib
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from flax import linen as nn
from flax.traverse_util import flatten_dict

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Model, Variables, variable_shapes
from jaxvfi.schema import to_mapping

Arrays = Mapping[str, np.ndarray]

_LARGEST_WEIGHT = 1e12
"""Training stays far below this, and a third of all random bit patterns are above it."""
_LONGEST_LIST = 16
_LARGEST_SIZE_MULTIPLE = 1024
# By the end of a setting's name; the first match counts.
_LARGEST_SETTING = {"pixels": 2**40, "steps": 256, "iterations": 256, "": 4096}


def checksum(arrays: Arrays) -> int:
    """The CRC-32 of the arrays' bytes, in the order of their names."""
    value = 0
    for name in sorted(arrays):
        value = zlib.crc32(arrays[name].tobytes(), value)
    return value


def check_numbers(arrays: Arrays, source: Path) -> None:
    """This finds most damage in a file that has no checksum."""
    for name, array in arrays.items():
        if jnp.issubdtype(array.dtype, jnp.floating):
            if not float(np.abs(array).max(initial=0)) <= _LARGEST_WEIGHT:
                raise UserError(
                    f"{source}: it is damaged: '{name}' holds numbers that are huge or not finite"
                )
        elif name.startswith("params/"):
            raise UserError(f"{source}: '{name}' must hold floating-point numbers, not {array.dtype}")


def check_settings(model: Model) -> None:
    """The limits lie far above any use of the package's models. Other people's models set their own."""
    if not type(model).__module__.startswith("jaxvfi."):
        return
    for name, setting in flatten_dict(to_mapping(model), sep=".").items():
        values = setting if isinstance(setting, list) else [setting]
        if len(values) > _LONGEST_LIST:
            raise UserError(f"Field 'model.{name}' may have {_LONGEST_LIST} entries, not {len(values)}.")
        limit = next(limit for end, limit in _LARGEST_SETTING.items() if name.endswith(end))
        for value in values:
            if isinstance(value, int | float) and not 0 <= value <= limit:
                raise UserError(f"Field 'model.{name}' must be from 0 to {limit}, not {value}.")
    if model.size_multiple > _LARGEST_SIZE_MULTIPLE:
        raise UserError(
            f"The model has too many levels: it would pad frames to {model.size_multiple} pixels."
        )


def check_variables(model: Model, variables: Variables, source: Path) -> None:
    """Refuse variables whose names or shapes are not the model's."""
    stored = flatten_dict(variables)
    layers = {path[1:end] for path in stored for end in range(1, len(path))}

    def stop_at_missing_layer(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        """So the time that tracing takes is bounded by the file, whatever depth its settings claim."""
        result, module = call(*args, **kwargs), context.module
        if module.scope and module.path not in layers and module.variables.get("params"):
            raise UserError(
                f"{source}: its settings need the layer '{'/'.join(module.path)}', which it lacks"
            )
        return result

    try:
        with nn.intercept_methods(stop_at_missing_layer):
            template = variable_shapes(model)
    except (ArithmeticError, AssertionError, LookupError, TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise UserError(f"{source}: its settings make no working '{model.kind}' model ({reason})") from error
    expected, found = (
        {"/".join(path): array.shape for path, array in arrays.items()}
        for arrays in (flatten_dict(template), stored)
    )
    for name in sorted(expected.keys() | found.keys()):
        if expected.get(name) != found.get(name):
            raise UserError(
                f"{source}: '{name}' is {found.get(name, 'missing')}, "
                f"but a '{model.kind}' model needs {expected.get(name, 'no such array')}"
            )
