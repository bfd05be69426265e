"""Every model under JAX's forward-mode transforms, and with either form of the ops."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxvfi.compiling import COMPILER_OPTIONS, built_for
from jaxvfi.models.contract import blank_inputs
from tests.gradients import random
from tests.models.small import MODELS
from tests.pictures import panning
from tests.variables import random_variables


def loss_and_start(model):
    """A loss as a function of the first frame."""
    frame, _, t, flow = blank_inputs(model, (32, 32))
    first, last = (picture[None] / np.float32(255) for picture in panning(*frame.shape[1:3], [0, 3]))
    flow = None if flow is None else random(*flow.shape)
    variables = random_variables(model)
    variables = {
        name: tree if name == "params" else jax.tree.map(abs, tree) for name, tree in variables.items()
    }
    return lambda first: jnp.square(model.apply(variables, first, last, t, flow).frame - last).sum(), first


@pytest.mark.slow
@pytest.mark.parametrize("name", MODELS)
def test_jacfwd_and_a_hessian_vector_product_trace(name):
    """Whatever lacks a forward rule is refused while tracing or lowering, so nothing needs compiling."""
    loss, first = loss_and_start(MODELS[name])

    def both(first):
        by_colour = jax.jacfwd(lambda tint: loss(first + tint))(jnp.zeros(3))
        return by_colour, jax.jvp(jax.grad(loss), (first,), (first,))[1]

    assert [result.shape for result in jax.jit(both).lower(first).out_info] == [(3,), first.shape]


@pytest.mark.slow
def test_plain_forward_mode_agrees_with_the_cpu_forms_reverse_mode():
    loss, first = loss_and_start(MODELS["eanet"])
    direction = random(*first.shape)
    expected, slope = jax.jit(lambda x: jax.jvp(loss, (x,), (direction,)))(first)
    tuned = jax.jit(built_for("cpu", jax.value_and_grad(loss)), compiler_options=COMPILER_OPTIONS)
    value, gradient = tuned(first)
    np.testing.assert_allclose([value, np.vdot(gradient, direction)], [expected, slope], rtol=2e-3)
