"""Variables without compiling an initialiser."""

import jax
import numpy as np

from jaxvfi.models.contract import variable_shapes


def random_variables(module, scale=0.1):
    rng = np.random.default_rng(0)
    shapes = variable_shapes(module)
    return jax.tree.map(lambda x: scale * rng.standard_normal(x.shape, np.float32), shapes)
