"""Starting from another model's weights: arrays of the same name and shape load, and the rest are listed."""

import math
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxvfi.errors import UserError
from jaxvfi.inference.loading import read_model
from jaxvfi.models.contract import Model, Variables, initial_variables, variable_shapes
from jaxvfi.reporting import Reporter
from jaxvfi.schema import field_types
from jaxvfi.training.state import RUN_ONCE
from jaxvfi.weights.checks import check_numbers, check_variables, checksum

_Shapes = dict[tuple[str, ...], tuple[int, ...]]

# Of the smaller model's parameters.
_SHARE_WITHIN_A_KIND, _SHARE_ACROSS_KINDS = 0.05, 0.5


def at_sizes_of(source: Model, own: Model) -> Model:
    """`own`, with the sizes of a model of another kind if only then do they have enough in common."""
    if own.kind == source.kind:
        return own
    shared = field_types(own).keys() & field_types(source).keys()
    resized = own.clone(**{name: getattr(source, name) for name in shared})
    return next((model for model in (own, resized) if suits(source, model)), own)


def suits(source: Model, model: Model) -> bool:
    """Whether the source's weights are a real start for the model, not a few arrays that fit by chance."""
    if source == model:
        return True
    offered, wanted = _model_shapes(source), _model_shapes(model)
    share = _SHARE_WITHIN_A_KIND if source.kind == model.kind else _SHARE_ACROSS_KINDS
    return _size(_common(wanted, offered)) >= max(1, share * min(_size(wanted), _size(offered)))


def starting_variables(model: Model, init: str, seed: int, reporter: Reporter) -> Variables:
    """Fresh variables, overlaid with whatever fits from the model `init`, if one is named."""

    def fresh() -> Variables:
        return jax.jit(partial(initial_variables, model), compiler_options=RUN_ONCE)(jax.random.key(seed))

    if not init:
        return fresh()
    source = read_model(init)[1]
    wanted, offered = _model_shapes(model), _shapes(source)
    common = _common(wanted, offered)
    if not common:
        raise UserError(f"{init}: it has no weights that fit this '{model.kind}' model.")
    reporter.say(f"Loaded {len(common)} of {len(wanted)} arrays from {init}.")
    for label, shapes in (("Starting fresh", wanted), (f"Not used from {init}", offered)):
        if rest := shapes.keys() - common.keys():
            reporter.say(f"{label}: {_summary(rest)}.")
    arrays = flatten_dict(source)
    loaded = {path: np.asarray(arrays[path], np.float32) for path in common}
    return unflatten_dict(loaded if common == wanted else {**flatten_dict(fresh()), **loaded})


def checked_variables(model: Model, variables: Variables) -> tuple[Variables, int]:
    """Copies on the host, refused unless they are exactly the model's, and their checksum."""
    if not (isinstance(variables, Mapping) and "params" in variables):
        raise UserError("`variables` must be what the model's `init` returns: a dict that holds 'params'.")
    arrays = {name: np.array(array) for name, array in flatten_dict(dict(variables), sep="/").items()}
    variables = unflatten_dict(arrays, sep="/")
    check_numbers(arrays, Path("variables"))
    check_variables(model, variables, Path("variables"))
    typed = jax.tree.map(lambda array, shape: array.astype(shape.dtype), variables, variable_shapes(model))
    return typed, checksum(arrays)


def _model_shapes(model: Model) -> _Shapes:
    return _shapes(variable_shapes(model))


def _shapes(variables: Variables) -> _Shapes:
    return {path: array.shape for path, array in flatten_dict(variables).items()}


def _common(one: _Shapes, other: _Shapes) -> _Shapes:
    return {path: shape for path, shape in one.items() if other.get(path) == shape}


def _size(shapes: _Shapes) -> int:
    return sum(map(math.prod, shapes.values()))


def _summary(paths: Iterable[tuple[str, ...]]) -> str:
    """A few arrays by name; many, by the part of the model that they belong to."""
    names = sorted(path[1:] for path in paths)
    if len(names) <= 8:
        return ", ".join("/".join(name) for name in names)
    return ", ".join(f"{part} ({count} arrays)" for part, count in Counter(n[0] for n in names).items())
