import jax
import numpy as np
import pytest

from jaxvfi.compiling import COMPILER_OPTIONS
from jaxvfi.models.contract import initial_variables
from jaxvfi.models.discriminator import Discriminators
from jaxvfi.models.eanet import EANet, edge_guided
from jaxvfi.training.plan import plan_run
from tests.pictures import panning

FIRST, LAST = (np.stack([frame] * 2) / np.float32(255) for frame in panning(32, 32, [0, 3]))
T = np.float32([0.25, 0.5])


def shapes(model):
    return jax.eval_shape(lambda: initial_variables(model, jax.random.key(0)))


def random_like(tree):
    rng = np.random.default_rng(0)
    return jax.tree.map(lambda array: rng.normal(0, 0.2, array.shape).astype(np.float32), tree)


def test_the_full_model_has_the_papers_layers():
    params = shapes(EANet())["params"]
    sides = {name: layer["kernel"].shape[0] for name, layer in params["flow_net"].items()}
    assert [sides[f"down{block}{half}"] for block in range(6) for half in "ab"] == [7, 7, 5, 5] + [3] * 8
    assert sum(name.startswith("up") for name in sides) == 10
    assert round(sum(array.size for array in jax.tree.leaves(params)) / 1e6, 1) == 39.6


@pytest.mark.parametrize(
    ("edges", "channels"),
    [
        ("augment", {"flow_net": 6}),
        ("none", {"flow_net": 6}),
        ("concat", {"flow_net": 12}),
        ("two_stream", {"flow_net": 6, "edge_flow_net": 2}),
    ],
)
def test_each_edge_mechanism_has_its_inputs(edges, channels):
    params = shapes(EANet(widths=(4, 4), edges=edges))["params"]
    found = {name: network["down0a"]["kernel"].shape[2] for name, network in params.items()}
    assert found == {**channels, "refine_net": 20}


def test_equations_1_and_2_by_hand():
    frame, edges = np.full((1, 1, 2, 3), 0.8, np.float32), np.float32([0, 1]).reshape(1, 1, 2, 1)
    np.testing.assert_allclose(edge_guided(frame, edges, "augment")[0, 0], [[0.4] * 3, [0.8] * 3])
    np.testing.assert_allclose(edge_guided(frame, edges, "concat")[0, 0], [[0.8] * 3 + [0] * 3, [0.8] * 6])


def test_with_heads_at_zero_it_is_a_cross_fade_at_any_time():
    model = EANet(widths=(2,), kernels=(3,), edges="none", time_weighted_attention=True)
    variables, t = random_like(shapes(model)), T.reshape(2, 1, 1, 1)
    for network in variables["params"].values():
        network["head"] = jax.tree.map(np.zeros_like, network["head"])
    frame = jax.jit(model.apply)(variables, FIRST, LAST, T).frame
    np.testing.assert_allclose(frame, (1 - t) * FIRST + t * LAST, atol=1e-5)


def test_without_refinement_one_u_net_gives_flow_and_attention():
    params = shapes(EANet(widths=(4,), refinement=False))["params"]
    assert {name: network["head"]["bias"].shape for name, network in params.items()} == {"flow_net": (5,)}


def test_the_papers_config_turns_every_departure_off():
    ours, papers = (plan_run(name, {"data": "clips"}).config for name in ("eanet_aug", "eanet_paper"))
    assert papers.model == EANet(input_gains=False, time_weighted_attention=False, soft_edges=False)
    assert papers.loss.weights == dict.fromkeys(ours.loss.weights, 1)


def test_adobe240s_inputs_are_eight_frames_apart_and_not_shrunk():
    data = plan_run("eanet_adobe240", {"data": "clips"}).config.data
    assert (list(data.gaps), data.max_pixels, data.scales) == ([8], 0, (1,))


def test_the_edge_discriminator_reaches_the_frame_through_canny():
    critic = Discriminators(frame=False, features=2)
    variables = random_like(jax.eval_shape(critic.init, jax.random.key(0), FIRST, LAST))
    assert [
        layer["kernel"].shape for name, layer in variables["params"]["edge"].items() if "conv" in name
    ] == [
        (4, 4, 1, 2),
        (4, 4, 2, 4),
        (4, 4, 4, 8),
        (4, 4, 8, 16),
    ]

    def gap(made):
        return critic.apply(variables, FIRST, made, train=True, mutable="batch_stats")[0]["edge"]

    differentiate = jax.jit(jax.value_and_grad(gap), compiler_options=COMPILER_OPTIONS)
    assert differentiate(FIRST)[0] == pytest.approx(0, abs=1e-6)
    assert abs(differentiate(LAST)[1]).max() > 0
    assert np.isfinite(differentiate(np.zeros_like(LAST))[1]).all()
