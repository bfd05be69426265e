"""The built-in losses, written as a user writes one. A docstring's first paragraph is its `--help`."""

from collections.abc import Callable
from functools import reduce

import jax.numpy as jnp
from jax import lax

from jaxvfi.data.batch import FLOW_STRIDE
from jaxvfi.models.contract import Frames, Prediction
from jaxvfi.ops.resize import resize_to
from jaxvfi.ops.warp import warp
from jaxvfi.training.losses.distances import census, charbonnier, l1, laplacian, log_error
from jaxvfi.training.losses.registry import Scalar, Truth, register_loss

_Distance = Callable[[Frames, Frames], Scalar]

_RECONSTRUCTION: dict[str, _Distance] = {
    "l1": l1,
    "charbonnier": charbonnier,
    "psnr": log_error,
    "laplacian": laplacian,
}
_SELECTION_SCALE = 0.03
"""A candidate whose error is larger by this much is e times less likely."""


def _register_distance(name: str, distance: _Distance) -> None:
    @register_loss(name)
    def term(prediction: Prediction, truth: Truth) -> Scalar:
        return distance(prediction.frame, truth.frame)

    term.__doc__ = distance.__doc__


for _name, _distance in {**_RECONSTRUCTION, "census": census}.items():
    _register_distance(_name, _distance)


@register_loss("stage_frames", reads="stage_frames")
def stage_frames(prediction: Prediction, truth: Truth) -> Scalar:
    """`l1`, `charbonnier`, `psnr` and `laplacian`, weighted, averaged over `Prediction.stage_frames`."""
    errors = (
        weight * _RECONSTRUCTION[name](frame, resize_to(truth.frame, frame.shape[1]))
        for frame in prediction.stage_frames
        for name, weight in truth.config.weights.items()
        if name in _RECONSTRUCTION
    )
    return jnp.asarray(sum(errors) / len(prediction.stage_frames))


@register_loss("warping", reads="pair_flow")
def warping(prediction: Prediction, truth: Truth) -> Scalar:
    """Each input against the other, warped by `Prediction.pair_flow`: EA-Net's equation 11."""
    assert prediction.pair_flow is not None
    forward, backward = prediction.pair_flow[..., :2], prediction.pair_flow[..., 2:]
    return l1(warp(truth.frame1, forward), truth.frame0) + l1(warp(truth.frame0, backward), truth.frame1)


@register_loss("distillation", reads="stage_flows", teacher=True)
def distillation(prediction: Prediction, truth: Truth) -> Scalar:
    """`Prediction.stage_flows` against the teacher's flow.

    It is the mean end-point error in half-resolution pixels, as RIFE's, summed over stages and directions.
    """
    assert truth.teacher is not None
    errors = (
        ((flow - resize_to(truth.teacher, flow.shape[1])) / FLOW_STRIDE) ** 2
        for flow in prediction.stage_flows
    )
    return jnp.asarray(
        sum(2 * jnp.sqrt(error[..., ::2] + error[..., 1::2] + 1e-6).mean() for error in errors)
    )


@register_loss("selection", reads="candidates")
def selection(prediction: Prediction, truth: Truth) -> Scalar:
    """How unlikely `Prediction.candidates` make the target.

    It is the negative log-likelihood under their mixture, in units of colour. A warp's gradient sees only a
    pixel or two, so it cannot lead from one motion to a distant one. This can.
    """
    candidates = prediction.candidates
    target = resize_to(truth.frame, candidates[0].probability.shape[1])
    errors = [
        reduce(jnp.minimum, (jnp.abs(frame - target).mean(-1, keepdims=True) for frame in candidate.frames))
        for candidate in candidates
    ]
    least = reduce(jnp.minimum, errors)
    terms = [
        (candidate.probability, lax.stop_gradient(error - least))
        for candidate, error in zip(candidates, errors, strict=True)
    ]
    likelihood = sum(probability * jnp.exp(-excess / _SELECTION_SCALE) for probability, excess in terms)
    regret = lax.stop_gradient(sum(probability * excess for probability, excess in terms))
    return -((_SELECTION_SCALE / 3 + regret) * jnp.log(likelihood + 1e-12)).mean()
