from dataclasses import replace

import jax
import numpy as np
import pytest
from flax import linen as nn
from flax.traverse_util import flatten_dict

from jaxvfi.data.batch import Batch
from jaxvfi.data.config import DataConfig
from jaxvfi.errors import UserError
from jaxvfi.models.contract import Model, Prediction
from jaxvfi.reporting import SILENT
from jaxvfi.training.config import AugmentConfig, Config, LossConfig, OptimizerConfig
from jaxvfi.training.plan import plan_run
from jaxvfi.training.recipes import config_names, read_recipe
from jaxvfi.training.run import place
from jaxvfi.training.warm_start import starting_variables
from tests.pictures import panning

FRAMES = np.stack([np.stack(panning(32, 32, [0, 1, 2], seed)) for seed in range(4)])
BATCH = Batch(FRAMES, np.full(4, 0.5, np.float32))
ONE_CONFIG_OF_EACH_KIND = {
    read_recipe(name).get("model", {}).get("kind"): name for name in config_names()[::-1]
}


class Stepper:
    def __init__(self, config):
        self.placement = place(config)
        self.compiled = self.placement.compile_step()
        self.state = self.placement.new_state(starting_variables(config.model, "", 0, SILENT))

    def __call__(self, batch=BATCH, rate=1e-3):
        self.state, metrics = self.compiled(self.state, self.placement.put(batch), np.float32(rate))
        return {name: value.item() for name, value in metrics.items()}

    def snapshot(self):
        return jax.tree.map(np.array, (self.state.generator, self.state.discriminators))


@pytest.fixture(scope="module")
def config(tiny, unbroken):
    return plan_run(tiny[1], {"data": str(tiny[3])}).config


@pytest.fixture(scope="module")
def stepper(config):
    return Stepper(config)


def test_the_model_learns_and_the_discriminators_learn_to_tell_it_from_the_truth(stepper):
    history = [stepper(rate=1e-2) for _ in range(60)]
    assert history[-1]["l1"] < 0.9 * history[0]["l1"]
    for term in ("frame_adversarial", "edge_adversarial"):
        assert history[0][term] == 0 < np.mean([metrics[term] for metrics in history[-20:]])


def test_a_non_finite_update_changes_nothing_but_the_counts(stepper):
    before, step = stepper.snapshot(), int(stepper.state.step)
    metrics = stepper(BATCH._replace(t=np.float32([0.5, np.nan, 0.5, 0.5])))
    jax.tree.map(np.testing.assert_array_equal, stepper.snapshot(), before)
    assert (metrics["skipped"], metrics["skipped_in_a_row"], stepper.state.step) == (1, 1, step + 1)
    metrics = stepper()
    assert (metrics["skipped"], metrics["skipped_in_a_row"]) == (1, 0)


class Noisy(Model):
    kind = "test_noisy"

    @nn.compact
    def synthesize(self, frame0, frame1, encoded, t, train):
        hidden = nn.BatchNorm(not train, name="norm")(nn.Dense(4, name="stem")(frame0))
        hidden = nn.Dropout(0.5, deterministic=not train)(hidden)
        frame = frame0 + nn.Dense(3, name="head")(hidden)
        return Prediction(
            frame, frame[..., :1].repeat(4, -1), frame[..., :1], losses={"kept": (hidden != 0).mean()}
        )


def test_dropout_own_losses_freezing_and_the_average():
    optimizer = OptimizerConfig("adamw", weight_decay=0.1, ema=0.2, freeze=("stem", "norm/mean", "*/bias"))
    loss, data = LossConfig(l1=1, kept=3), DataConfig(crop=32)
    stepper = Stepper(Config(Noisy(), data, loss, optimizer, batch_size=4, accumulation=2))
    start = flatten_dict(stepper.snapshot()[0].variables, sep="/")
    average, history = start["params/head/kernel"], []
    for decay in (1 / 10, 2 / 11, 0.2):
        history.append(stepper(rate=0.1))
        average = decay * average + (1 - decay) * np.array(stepper.state.generator.params["head"]["kernel"])
    end = flatten_dict(stepper.state.variables, sep="/")
    np.testing.assert_allclose(end["params/head/kernel"], average, atol=1e-6)
    moved = {name for name in start if (start[name] != end[name]).any()}
    assert moved == {"params/head/kernel", "params/norm/scale", "batch_stats/norm/var"}
    assert len({metrics["kept"] for metrics in history}) == 3
    assert history[0]["loss"] == pytest.approx(history[0]["l1"] + 3 * history[0]["kept"])
    with pytest.raises(UserError, match=r"no part 'steam'\. Did you mean 'stem'"):
        place(replace(stepper.placement.config, optimizer=OptimizerConfig(freeze=("steam",))))


@pytest.mark.slow
def test_accumulation_remat_and_bfloat16_follow_the_plain_step(config):
    model, augment = config.model.clone(edges="none"), AugmentConfig(False, False, False)
    plain = replace(config, model=model, loss=LossConfig(l1=1), augment=augment)
    frugal = replace(plain, accumulation=2, run=replace(plain.run, remat=True))
    steppers = [Stepper(each) for each in (plain, frugal, replace(plain, precision="bfloat16"))]
    expected, split, rounded = ([stepper() for _ in range(4)][-1] for stepper in steppers)
    assert split == pytest.approx(expected, rel=1e-4)
    assert rounded["loss"] == pytest.approx(expected["loss"], rel=0.02)
    assert rounded["loss"] != expected["loss"]
    assert {array.dtype for array in jax.tree.leaves(steppers[2].state.generator.params)} == {
        np.dtype("float32")
    }


@pytest.mark.slow
@pytest.mark.parametrize("name", [name for kind, name in ONE_CONFIG_OF_EACH_KIND.items() if kind])
@pytest.mark.parametrize(
    ("precision", "remat"), [("float32", False), ("bfloat16", False), ("bfloat16", True)]
)
def test_the_step_lowers_for_accelerators_without_a_barrier_or_a_host_callback(name, precision, remat):
    placement = place(plan_run(name, {"data": "unread", "precision": precision, "remat": remat}).config)
    export = jax.export.export(placement.jit_step("gpu"), platforms=("cuda", "tpu"))
    exported = export(*placement.step_arguments())
    assert exported.platforms == ("cuda", "tpu")
    assert remat or "optimization_barrier" not in exported.mlir_module()  # Winograd's form has some.
    assert not exported.ordered_effects and not exported.unordered_effects
    assert (
        "python_cpu_callback" not in exported.mlir_module()
        and "is_host_transfer" not in exported.mlir_module()
    )
