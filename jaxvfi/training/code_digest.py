"""Telling whether the code of a model or its losses has been edited.

It is the traced computation that is compared. So helpers, closures and notebook cells count, and comments,
the names of variables and the place of the file do not.
"""

import hashlib
import re
from importlib.metadata import version

import jax
import numpy as np

from jaxvfi.training.config import Config
from jaxvfi.training.losses.objective import trace_objective


def code_digest(config: Config) -> dict[str, str]:
    """Two digests are comparable only if their `libraries` are equal."""
    traced = trace_objective(config.model, config.loss, config.data.crop, config.batch_size)
    digest = hashlib.sha256(re.sub(r" at 0x[0-9a-fA-F]+", "", traced.jaxpr.pretty_print()).encode())
    for constant in traced.consts:
        is_key = jax.dtypes.issubdtype(constant.dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    libraries = ", ".join(f"{name} {version(name)}" for name in ("jax", "flax"))
    return {"digest": digest.hexdigest(), "libraries": libraries}
