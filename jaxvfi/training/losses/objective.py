"""From a `[loss]` table and a prediction to the terms of one step."""

from typing import Any

import jax
import jax.numpy as jnp

from jaxvfi.data.batch import FLOW_STRIDE
from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.contract import Model, Prediction, blank_inputs
from jaxvfi.training.losses.registry import ADVERSARIAL, LOSSES, LossConfig, Scalar, Truth, check_name


def loss_terms(prediction: Prediction, truth: Truth) -> dict[str, Scalar]:
    """The terms in use, not yet weighted, other than the adversarial ones."""
    config = truth.config
    functions = {name: loss.function for name, loss in config.registered.items()}
    results = {function: function(prediction, truth) for function in dict.fromkeys(functions.values())}
    terms: dict[str, Any] = {
        name: term for name, term in prediction.losses.items() if config.given.get(name, 1)
    }
    for name, function in functions.items():
        result = results[function]
        terms[name] = result.get(name) if isinstance(result, dict) else result
    for name, term in terms.items():
        if term is None or jnp.shape(term):
            found = "nothing" if term is None else f"an array of shape {jnp.shape(term)}"
            raise UserError(f"The loss '{name}' gave {found}. It must give one number, such as a mean.")
    return {name: jnp.asarray(term, jnp.float32) for name, term in terms.items()}


def total(config: LossConfig, terms: dict[str, Scalar]) -> Scalar:
    return jnp.asarray(sum(config.given.get(name, 1) * term for name, term in terms.items()))


def trace_objective(model: Model, config: LossConfig, side: int, batch_size: int) -> Any:
    """The jaxpr of the model's initialisers, its training pass and the loss terms."""

    def terms(key: Any, frames: Any, t: Any, flow: Any, teacher: Any) -> dict[str, Scalar]:
        prediction: Any = model.init_with_output(key, *frames[1:], t, flow, train=True)[0]
        return loss_terms(prediction, Truth(frames[0], frames[1], frames[2], t, teacher, key, config))

    def batch(side: int, channels: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct((batch_size, side, side, channels), jnp.float32)

    flow = model.host_flow and batch(side // model.host_flow.training_stride, 4)
    key = jax.eval_shape(jax.random.key, 0)
    return jax.make_jaxpr(terms)(key, [batch(side, 3)] * 3, batch(1, 1), flow, batch(side // FLOW_STRIDE, 4))


def check_losses(model: Model, config: LossConfig) -> None:
    prediction = _prediction_shapes(model)
    for name in prediction.losses:
        check_name(name)
        if name in LOSSES:
            raise UserError(f"'{name}' is both a registered loss and one that the model returns. Rename one.")
    check_known(config, *prediction.losses)
    if not config.weights and not prediction.losses.keys() - config.given.keys():
        raise UserError("Every weight in [loss] is 0. Set one, such as l1 = 1.")
    for term, field in _unsupported(prediction, config).items():
        raise UserError(f"A '{model.kind}' model gives no {field}, so loss.{term} must be 0.")


def check_known(config: LossConfig, *own: str) -> None:
    known = {*LOSSES, *ADVERSARIAL, *own}
    for name in config.weights.keys() - known:
        raise UserError(
            f"Unknown field 'loss.{name}'. {suggestion(name, known)} "
            "For a loss of your own, add --import FILE."
        )


def unsupported_terms(model: Model, config: LossConfig) -> dict[str, str]:
    """The terms in use that read a field which this model leaves empty, each with that field."""
    if not any(loss.reads for loss in config.registered.values()):
        return {}
    return _unsupported(_prediction_shapes(model), config)


def _unsupported(prediction: Prediction, config: LossConfig) -> dict[str, str]:
    fields = {term: loss.reads for term, loss in config.registered.items() if loss.reads}
    return {term: field for term, field in fields.items() if not jax.tree.leaves(getattr(prediction, field))}


def _prediction_shapes(model: Model) -> Prediction:
    return jax.eval_shape(
        lambda: model.init_with_output(jax.random.key(0), *blank_inputs(model), train=True)
    )[0]
