"""EA-Net's train step against a second implementation of the paper, on shared weights."""

import jax
import numpy as np
import optax
import pytest

from jaxvfi.data.batch import Batch
from jaxvfi.training.config import build_config
from jaxvfi.training.state import state_shapes
from jaxvfi.training.step import train_step
from tests.pictures import panning

FRAMES = np.stack([panning(32, 32, [0, 1, 3]), panning(32, 32, [9, 6, 5])])
T = np.float32([1 / 3, 0.75])
WEIGHT = 0.5

PAPER = {"input_gains": False, "time_weighted_attention": False, "soft_edges": False}
OURS = dict.fromkeys(PAPER, True)
CASES = {
    "augment": PAPER | {"edges": "augment", "canny_low": 30.0, "canny_high": 70.0},
    "concat": OURS | {"edges": "concat", "widths": (3,)},
    "two_stream": OURS | {"edges": "two_stream", "refinement": False, "widths": (3,)},
    "none": PAPER | {"edges": "none", "attention": False, "widths": (3,)},
}


@pytest.fixture(scope="module")
def twin(torch):
    from benchmarks import torch_eanet

    return torch_eanet


def random_state(config):
    """Random parameters, since the real start has output layers of zeros, and zeros for the rest."""
    rng = np.random.default_rng(0)

    def fill(path, array):
        is_parameter = jax.tree_util.GetAttrKey("params") in path
        return (is_parameter * rng.normal(0, 0.2, array.shape)).astype(array.dtype)

    return jax.tree.map_with_path(fill, state_shapes(config))


def assert_close(ours, theirs, name, tolerance=1e-4):
    ours, theirs = np.asarray(ours), theirs.detach().numpy()
    assert ours.shape == theirs.shape, name
    assert np.linalg.norm(ours - theirs) < tolerance * np.linalg.norm(theirs), name


@pytest.mark.parametrize("case", CASES)
def test_outputs_losses_and_gradients_are_equal(case, torch, twin):
    settings = {"widths": (3, 4), "kernels": (5,)} | CASES[case]
    critics = ("frame", "edge") if case == "augment" else ()
    config = build_config(
        {
            "model": {"kind": "eanet", **settings},
            "loss": {"l1": 1, "warping": 1} | {f"{name}_adversarial": WEIGHT for name in critics},
            "discriminator": {"features": 2},
            "augment": {"flip": False, "turn": False, "reverse": False},
        }
    )
    start = random_state(config)

    @jax.jit(compiler_options={"xla_backend_optimization_level": 0})
    def run(state, batch):
        first, last = batch.frames[:, 0] / 255, batch.frames[:, 2] / 255
        prediction = config.model.apply(state.generator.variables, first, last, batch.t)
        return prediction, *train_step(config, state, batch, 1e-4)

    prediction, state, metrics = jax.device_get(run(start, Batch(FRAMES, T)))

    trainer = twin.Trainer(twin.EANet(**settings), twin.discriminators(2, critics), adversarial_weight=WEIGHT)
    players = [(trainer.model, start.generator, state.generator)]
    if critics:
        players.append((trainer.critics, start.discriminators, state.discriminators))
    for network, before, _ in players:
        twin.load_flax(network, before.params)

    frames, t = torch.from_numpy(FRAMES), torch.from_numpy(T)
    first, _, last = (frames.permute(0, 1, 4, 2, 3) / 255).unbind(1)
    assert 0.05 < (trainer.model.canny(first) > 0.5).float().mean() < 0.5
    expected = trainer.model(first, last, t)
    outputs = prediction.frame, *np.split(prediction.pair_flow, 2, -1), *np.split(prediction.flow, 2, -1)
    for name, ours in zip(expected._fields, (*outputs, prediction.mask), strict=True):
        assert_close(ours, getattr(expected, name).permute(0, 2, 3, 1), name)

    for name, term in trainer.step(frames, t).items():
        assert_close(metrics[name], term, name, 1e-3)

    # After one step, Adam's mean is a tenth of the gradient that each player descends. Rounding can put
    # a pixel on the other side of a ReLU's kink, so gradients agree less closely than values.
    for network, _, after in players:
        means = twin.from_flax(optax.tree.get(after.optimizer, "mu"))
        for name, parameter in network.named_parameters():
            assert_close(means[name], trainer.optimizer.state[parameter]["exp_avg"], name, 5e-3)


def test_the_default_twin_is_the_full_model(torch, twin):
    params = state_shapes(build_config({"model": {"kind": "eanet"}})).generator.params
    with torch.device("meta"):
        theirs = sum(parameter.numel() for parameter in twin.EANet().parameters())
    assert sum(array.size for array in jax.tree.leaves(params)) == theirs
