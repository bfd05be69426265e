"""`jaxvfi.load`."""

import os
from pathlib import Path

from jaxvfi.allocator import use_one_heap
from jaxvfi.errors import UserError
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.precision import PRECISIONS, Precision, compute_type
from jaxvfi.weights.sources import DEFAULT_MODEL, resolve_model


def load(model: str | Path = DEFAULT_MODEL, *, precision: Precision = "float32") -> Interpolator:
    """Load a model by name, or from a training directory, a weights file or a RIFE checkpoint."""
    if not isinstance(model, str | os.PathLike):
        raise UserError(f"A model is given by its name or its path, not by {model!r:.80}.")
    # A type such as `jnp.bfloat16` goes by its name.
    name = str(getattr(precision, "__name__", precision))
    if not (chosen := next((known for known in PRECISIONS if known == name), None)):
        raise UserError(f"The precision must be one of {', '.join(PRECISIONS)}, not '{name}'.")
    use_one_heap()
    module, variables = resolve_model(model)
    module = module.clone(dtype=compute_type(chosen))
    return Interpolator(module, variables, str(model), full_products=chosen == "highest")
