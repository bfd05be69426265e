"""Each op's CPU form beside its plain one, and the switch between them."""

from functools import partial

import jax
import numpy as np
import pytest

from jaxvfi.compiling import built_for
from jaxvfi.ops.channels import channel_sum
from jaxvfi.ops.forms import plain_forms
from jaxvfi.ops.resize import average_pool
from jaxvfi.ops.stencils import shift
from jaxvfi.ops.warp import warp
from tests.gradients import random, with_gradients

IMAGE = random(2, 6, 8, 3)
# Whole numbers point at the very border, where the gradient in the flow is one-sided.
FLOW = np.stack([random(6, 8, 2, seed=1, scale=3), random(6, 8, 2, seed=2).round()])
CASES = {
    "linear warp": (warp, IMAGE, FLOW),
    "cubic warp": (partial(warp, kernel="cubic"), IMAGE, FLOW),
    "shift": (lambda x: shift(shift(x, 2, 1), -1, 2) + shift(x, 9, 2), IMAGE),
    "pool and sum": (lambda x: channel_sum(average_pool(x, 2)), IMAGE),
}


@pytest.mark.parametrize("name", CASES)
def test_the_forms_have_the_same_values_and_gradients(name):
    results = (with_gradients(*CASES[name], platform=platform) for platform in ("cpu", "gpu"))
    for tuned, plain in zip(*results, strict=True):
        np.testing.assert_allclose(tuned, plain, atol=2e-5)


def test_only_a_program_for_a_cpu_is_tuned_and_not_if_plain_forms_are_forced():
    def is_tuned(jitted):
        return "optimization_barrier" in jitted.lower(IMAGE, FLOW).as_text()

    for_cpu = jax.jit(built_for("cpu", warp))
    assert is_tuned(for_cpu)
    assert not is_tuned(jax.jit(built_for("gpu", warp))) and not is_tuned(jax.jit(warp))
    with plain_forms():
        assert not is_tuned(for_cpu)
