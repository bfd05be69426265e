"""Starting from another model's weights: arrays of the same name and shape load, and the rest are listed."""

import math
from collections import Counter
from collections.abc import Iterable
from functools import partial

import jax
import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Model, Variables, initial_variables, variable_shapes
from jaxvfi.reporting import Reporter
from jaxvfi.schema import field_types
from jaxvfi.training.state import RUN_ONCE
from jaxvfi.weights.sources import resolve_model

_Shapes = dict[tuple[str, ...], tuple[int, ...]]


def choose_architecture(own: Model | None, source: Model) -> Model:
    """The config's model if the source's weights suit it, perhaps at the source's sizes; else the source."""
    if own is None:
        return source
    candidates = [own]
    if own.kind != source.kind:
        shared = field_types(own).keys() & field_types(source).keys()
        candidates.append(own.clone(**{name: getattr(source, name) for name in shared}))
    return next((model for model in candidates if _are_related(model, source)), source)


def _are_related(first: Model, second: Model) -> bool:
    """Whether the two have at least half of the smaller one's parameters in common."""
    one, other = _model_shapes(first), _model_shapes(second)
    return 2 * _size(_common(one, other)) >= min(_size(one), _size(other))


def starting_variables(model: Model, init: str, seed: int, reporter: Reporter) -> Variables:
    """Fresh variables, overlaid with whatever fits from the model `init`, if one is named."""

    def fresh() -> Variables:
        return jax.jit(partial(initial_variables, model), compiler_options=RUN_ONCE)(jax.random.key(seed))

    if not init:
        return fresh()
    source = resolve_model(init)[1]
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
