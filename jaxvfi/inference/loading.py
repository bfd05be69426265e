"""`jaxvfi.load`."""

from pathlib import Path
from typing import Literal

import jax.numpy as jnp

from jaxvfi.allocator import reuse_freed_memory
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.weights.sources import DEFAULT_MODEL, resolve_model


def load(
    model: str | Path = DEFAULT_MODEL, *, precision: Literal["float32", "bfloat16"] = "float32"
) -> Interpolator:
    """Load a model by name, or from a training directory, a weights file or a RIFE checkpoint."""
    reuse_freed_memory()
    module, variables = resolve_model(model)
    return Interpolator(module.clone(dtype=jnp.dtype(precision)), variables, str(model))
