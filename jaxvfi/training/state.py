"""Everything that a train step changes."""

from typing import Any

import jax
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Int, UInt32

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Variables, initial_variables
from jaxvfi.models.discriminator import Discriminators, edge_thresholds
from jaxvfi.precision import compute_type
from jaxvfi.training.config import Config
from jaxvfi.training.freezing import check_frozen
from jaxvfi.training.optimizers import build_optimizer

RUN_ONCE = {"xla_backend_optimization_level": 0}
"""Compiler options for initialisers, whose random numbers take far longer to optimise than to draw."""


class Learner(struct.PyTreeNode):
    """A network's parameters, its other collections (batch statistics) and its own optimiser state."""

    params: Any
    statistics: Variables
    optimizer: Any

    @property
    def variables(self) -> Variables:
        return {"params": self.params, **self.statistics}


class TrainState(struct.PyTreeNode):
    step: Int[Array, ""]
    """Steps taken, skipped ones included. It is also the position in the data."""
    key: UInt32[Array, " 2"]
    """Never advanced: each step folds its number in."""
    generator: Learner
    discriminators: Learner | None
    skipped: Int[Array, ""]
    skipped_in_a_row: Int[Array, ""]
    average: Any = None
    """The moving average of the generator's parameters, if the run keeps one."""

    @property
    def variables(self) -> Variables:
        """The weights that the run scores and saves."""
        return self.generator.variables | ({} if self.average is None else {"params": self.average})


def build_discriminators(config: Config) -> Discriminators | None:
    frame, edge = (f"{name}_adversarial" in config.loss.weights for name in ("frame", "edge"))
    if not (frame or edge):
        return None
    dtype = compute_type(config.precision)
    return Discriminators(frame, edge, config.discriminator.features, dtype, edge_thresholds(config.model))


def initial_state(config: Config, variables: Variables) -> TrainState:
    """The state before the first step, around the model's starting variables."""

    if "params" not in variables:
        raise UserError(f"A '{config.model.kind}' model has no parameters to train.")
    check_frozen(config.optimizer.freeze, variables)

    def learner(variables: Variables) -> Learner:
        statistics = {name: tree for name, tree in variables.items() if name != "params"}
        return Learner(
            variables["params"], statistics, build_optimizer(config.optimizer).init(variables["params"])
        )

    augment_key, discriminator_key = jax.random.split(jax.random.key(config.seed))
    frame, module = jnp.zeros((1, 32, 32, 3)), build_discriminators(config)
    discriminators = learner(dict(module.init(discriminator_key, frame, frame))) if module else None
    zero = jnp.zeros((), jnp.int32)
    key, average = jax.random.key_data(augment_key), variables["params"] if config.optimizer.ema else None
    return TrainState(zero, key, learner(variables), discriminators, zero, zero, average)


def state_shapes(config: Config) -> TrainState:
    return jax.eval_shape(lambda: initial_state(config, initial_variables(config.model, jax.random.key(0))))
