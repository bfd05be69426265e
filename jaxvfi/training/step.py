"""The one train step: a pure function, the same on one device and on many hosts."""

from contextlib import nullcontext
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, PRNGKeyArray

from jaxvfi.data.batch import Batch
from jaxvfi.precision import compute_type, products
from jaxvfi.training.augment import augment
from jaxvfi.training.config import Config
from jaxvfi.training.freezing import where_frozen
from jaxvfi.training.losses import Scalar, Truth
from jaxvfi.training.losses.objective import loss_terms, total
from jaxvfi.training.optimizers import build_optimizer
from jaxvfi.training.remat import rematerialised_parts
from jaxvfi.training.state import Learner, TrainState, build_discriminators

Metrics = dict[str, Scalar]
_Both = tuple[Any, Any]
"""Something of the generator's, and the same of the discriminators' or None."""
_MODEL_STREAM = 2**31 - 1
"""Sets the keys of the model and the losses apart from the augmentation's."""


def train_step(config: Config, state: TrainState, batch: Batch, rate: Scalar) -> tuple[TrainState, Metrics]:
    key = jax.random.fold_in(jax.random.wrap_key_data(state.key), state.step)
    batch = augment(batch, key, config.augment)
    with products(config.precision), rematerialised_parts() if config.run.remat else nullcontext():
        gradients, statistics, metrics = _accumulate(
            config, state, batch, jax.random.fold_in(key, _MODEL_STREAM)
        )

    generator = _update(config, state.generator, gradients[0], statistics[0], rate)
    generator = _with_frozen_parts(config, state.generator, generator)
    discriminators = state.discriminators and _update(
        config,
        state.discriminators,
        _discriminator_gradients(config, gradients[1]),
        statistics[1],
        rate * config.discriminator.rate_factor,
    )
    metrics["gradient_norm"] = optax.tree.norm(gradients[0])
    finite = jnp.isfinite(optax.tree.norm((metrics, statistics, gradients[1])))
    generator, discriminators, average = optax.tree.where(
        finite,
        (generator, discriminators, _average(config, state, generator)),
        (state.generator, state.discriminators, state.average),
    )
    state = state.replace(
        step=state.step + 1,
        generator=generator,
        discriminators=discriminators,
        average=average,
        skipped=state.skipped + ~finite,
        skipped_in_a_row=jnp.where(finite, 0, state.skipped_in_a_row + 1),
    )
    return state, {**metrics, "skipped": state.skipped, "skipped_in_a_row": state.skipped_in_a_row}


def _objective(
    config: Config, params: _Both, statistics: _Both, batch: Batch, key: PRNGKeyArray
) -> tuple[Scalar, Any]:
    frames = batch.frames.astype(jnp.float32) / 255
    flow, teacher = jax.tree.map(lambda array: array.astype(jnp.float32), (batch.flow, batch.teacher))
    model = config.model.clone(dtype=compute_type(config.precision))
    model_key, loss_key = jax.random.split(key)
    t = batch.t.reshape(-1, 1, 1, 1)
    truth = Truth(frames[:, 1], frames[:, 0], frames[:, 2], t, teacher, loss_key, config.loss)
    learning = where_frozen(config.optimizer.freeze, lax.stop_gradient(params[0]), params[0])
    prediction, model_statistics = _apply(
        model, learning, statistics[0], truth.frame0, truth.frame1, t, flow, key=model_key
    )
    terms, critic_statistics = loss_terms(prediction, truth), None
    if critics := build_discriminators(config):
        gaps, critic_statistics = _apply(critics, params[1], statistics[1], frames[:, 1], prediction.frame)
        terms |= {f"{name}_adversarial": gap for name, gap in gaps.items()}
    loss = total(config.loss, terms)
    return loss, ((model_statistics, critic_statistics), {"loss": loss, **terms})


def _apply(
    module: Any, params: Any, statistics: Any, *inputs: Any, key: PRNGKeyArray | None = None
) -> tuple[Any, Any]:
    """Flax derives every stream that a module asks for, such as `dropout`, from a single key."""
    variables = {"params": params, **statistics}
    return module.apply(variables, *inputs, train=True, mutable=list(statistics), rngs=key)


def _accumulate(
    config: Config, state: TrainState, batch: Batch, key: PRNGKeyArray
) -> tuple[_Both, _Both, Metrics]:
    """The mean gradients and metrics over the parts of the batch, and the statistics after the last."""
    params = state.generator.params, state.discriminators and state.discriminators.params
    statistics = state.generator.statistics, state.discriminators and state.discriminators.statistics
    differentiate = partial(jax.grad(partial(_objective, config), has_aux=True), params)
    if config.accumulation == 1:
        gradients, (statistics, metrics) = differentiate(statistics, batch, key)
        return gradients, statistics, metrics

    def add_part(
        carry: tuple[_Both, _Both], part: tuple[Batch, Array]
    ) -> tuple[tuple[_Both, _Both], Metrics]:
        gradients, (statistics, metrics) = differentiate(carry[1], *part)
        return (optax.tree.add_scale(carry[0], 1 / config.accumulation, gradients), statistics), metrics

    # Part k is every n-th example from the k-th, so that each device has its share of every part.
    parts = jax.tree.map(lambda x: x.reshape(-1, config.accumulation, *x.shape[1:]).swapaxes(0, 1), batch)
    start, keys = (optax.tree.zeros_like(params), statistics), jax.random.split(key, config.accumulation)
    (gradients, statistics), metrics = lax.scan(add_part, start, (parts, keys))
    return gradients, statistics, jax.tree.map(jnp.mean, metrics)


def _discriminator_gradients(config: Config, gradients: Any) -> Any:
    """One backward pass serves both players: a discriminator climbs, unweighted, what the model descends."""
    weights = config.loss.weights
    return {
        name: optax.tree.scale(-1 / weights[f"{name}_adversarial"], tree) for name, tree in gradients.items()
    }


def _update(config: Config, learner: Learner, gradients: Any, statistics: Any, rate: Array) -> Learner:
    updates, optimizer = build_optimizer(config.optimizer).update(
        gradients, learner.optimizer, learner.params
    )
    return Learner(optax.tree.add_scale(learner.params, rate, updates), statistics, optimizer)


def _with_frozen_parts(config: Config, before: Learner, after: Learner) -> Learner:
    """They get no gradient, but weight decay would move them, and so would batch statistics."""
    keep = partial(where_frozen, config.optimizer.freeze)
    statistics = {name: keep(tree, after.statistics[name]) for name, tree in before.statistics.items()}
    return after.replace(params=keep(before.params, after.params), statistics=statistics)


def _average(config: Config, state: TrainState, generator: Learner) -> Any:
    """Its decay starts low, so that the first weights are soon forgotten even in a short run."""
    if state.average is None:
        return None
    decay = jnp.minimum(config.optimizer.ema, (1 + state.step) / (10 + state.step))
    return jax.tree.map(lambda old, new: old + (1 - decay) * (new - old), state.average, generator.params)
