import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxvfi
from jaxvfi.inspection.layers import layer_table
from jaxvfi.inspection.tracing import intermediates
from jaxvfi.models.baselines import Blend
from jaxvfi.models.contract import variable_shapes
from jaxvfi.models.fastrife import FastRife
from jaxvfi.models.registry import build_model
from jaxvfi.models.rife import Rife
from jaxvfi.models.rife4 import Rife4
from tests.pictures import panning

FRAMES = panning(32, 48, [0, 2])


def test_intermediates_under_jit_and_vmap(small):
    first, last, _, flow = small.inputs(*FRAMES)

    def trace(t):
        return intermediates(small.module, small.variables, first, last, t, flow, layers="refine_net/head")

    named = jax.jit(jax.vmap(trace))(jnp.array([0.25, 0.75]))
    assert {"frame", "flow", "mask", "pair_flow", "stage_flows", "edges0"} <= named.keys()
    assert list(named["layers"]) == ["refine_net/head"]
    linear, refined = named["stage_flows"]
    np.testing.assert_allclose(refined - linear, named["layers"]["refine_net/head"][..., :4], atol=1e-5)
    expected = small(*(frame / np.float32(255) for frame in FRAMES), [0.25, 0.75])
    np.testing.assert_allclose(named["frame"][:, 0].clip(0, 1), expected, atol=1e-4)


def test_gradient_of_a_layer_in_its_bias(small):
    inputs = small.inputs(*FRAMES)

    def total(variables):
        named = intermediates(small.module, variables, *inputs, layers="flow_net/*")
        return named["layers"]["flow_net/down0a"].sum()

    gradient = jax.jit(jax.grad(total))(small.variables)["params"]["flow_net"]
    np.testing.assert_allclose(gradient["down0a"]["bias"], 32 * 48)
    assert not gradient["head"]["kernel"].any()


def test_a_misspelt_layer_gets_a_suggestion(small):
    inputs = small.inputs(*FRAMES)
    with pytest.raises(jaxvfi.UserError, match="Did you mean 'flow_net/head'"):
        jax.eval_shape(lambda: intermediates(small.module, small.variables, *inputs, layers="flow_net/haed"))


def test_the_table_and_the_activations_share_their_names():
    module = FastRife(width=2)
    frame, flow = jnp.zeros((1, 32, 32, 3)), jnp.zeros((1, 16, 16, 4))
    named = jax.eval_shape(
        lambda variables: intermediates(module, variables, frame, frame, 0.5, flow, layers="*"),
        variable_shapes(module),
    )
    shapes = {path: jax.tree.leaves(output)[0].shape for path, output in named["layers"].items()}
    assert shapes == {layer.path: layer.shape for layer in layer_table(module, 32, 32).layers[:-1]}
    assert shapes["context/down1#2"] == (1, 8, 8, 4)


def test_flops_of_strided_and_transposed_convolutions():
    table = layer_table(Rife4(version="4.0"), 720, 1280)
    layers = {layer.path: layer for layer in table.layers}
    assert layers["block3/stem0"].flops == 2 * 9 * 12 * 32 * 368 * 640
    assert layers["block3/head"].flops == 2 * 4 * 64 * 5 * 368 * 640
    assert str(table).splitlines()[-1].split() == ["Total", "5,160,980", f"{table.flops:,}"]


@pytest.mark.parametrize(
    ("module", "count"),
    [
        (Blend(), 0),
        (FastRife(), 4_146_124),
        (Rife(), 4_146_124 + 6_333_738),
        (Rife4(version="4.6"), 5_306_256),
        (Rife4(version="4.26"), 5_664_776),
    ],
    ids=lambda value: getattr(value, "kind", value),
)
def test_parameter_counts_are_the_published_ones(module, count):
    assert layer_table(module).parameters == count


def test_the_default_models_table_misses_no_parameter_and_its_input_has_a_gradient():
    module = build_model({"kind": "swift"})
    shapes, table = variable_shapes(module), layer_table(module, 64, 64)
    assert table.parameters == sum(array.size for array in jax.tree.leaves(shapes["params"]))
    frame, flow = jnp.zeros((1, 64, 64, 3)), jnp.zeros((1, 32, 32, 4))

    def total(first, variables):
        named = intermediates(module, variables, first, frame, 0.5, flow, layers=table.layers[0].path)
        return named["frame"].sum()

    assert jax.eval_shape(jax.grad(total), frame, shapes).shape == frame.shape
