"""Keeping named parts of a model as they are."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import jax
from flax.traverse_util import flatten_dict

from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.contract import Variables


def where_frozen(patterns: Sequence[str], frozen: Any, free: Any) -> Any:
    """Leaves from one tree or the other. Both are laid out as one collection of a model's variables."""

    def choose(path: Any, one: Any, other: Any) -> Any:
        name = jax.tree_util.keystr(path, simple=True, separator="/")
        return one if any(_matches(name, pattern) for pattern in patterns) else other

    return jax.tree.map_with_path(choose, frozen, free)


def check_frozen(patterns: Sequence[str], variables: Variables) -> None:
    names = [name for collection in variables.values() for name in flatten_dict(collection, sep="/")]
    for pattern in patterns:
        if not any(_matches(name, pattern) for name in names):
            parts = {"/".join(name.split("/")[: pattern.count("/") + 1]) for name in names}
            raise UserError(f"freeze: the model has no part '{pattern}'. {suggestion(pattern, parts)}")
    parameters = flatten_dict(variables["params"], sep="/")
    if all(any(_matches(name, pattern) for pattern in patterns) for name in parameters):
        raise UserError("freeze: every parameter is frozen, so there is nothing to train.")


def _matches(name: str, pattern: str) -> bool:
    return fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern.rstrip('/')}/*")
