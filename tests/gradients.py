"""Seeded arrays, and a function's result beside its gradients."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxvfi.compiling import built_for


def random(*shape, seed=0, scale=1.0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32) * np.float32(scale)


def with_gradients(function, *inputs, platform="cpu"):
    """With the forms of the ops for `platform`."""

    def run(*inputs):
        output, pullback = jax.vjp(function, *inputs)
        return output, *pullback(jnp.asarray(random(*output.shape, seed=9)))

    return jax.jit(built_for(platform, run))(*inputs)
