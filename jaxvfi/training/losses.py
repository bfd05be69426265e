"""The loss terms. They read the fields of a `Prediction`, so they serve every model. All are float32."""

from collections.abc import Callable
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.data.batch import FLOW_STRIDE
from jaxvfi.models.contract import Candidate, Frames, Model, Prediction, blank_inputs
from jaxvfi.ops.channels import channel_sum, hold
from jaxvfi.ops.resize import resize_to
from jaxvfi.ops.warp import warp
from jaxvfi.training.config import LossConfig
from jaxvfi.training.perceptual import perceptual_terms

Scalar = Float[Array, ""]
Flows = Float[Array, "b h w 4"]

_CENSUS_GREY = np.array([0.2989, 0.5870, 0.1140], np.float32)
_CENSUS_RADIUS = 3
_FIELD_READ_BY = {
    "warping": "pair_flow",
    "distillation": "stage_flows",
    "stage_frames": "stage_frames",
    "selection": "candidates",
}
_SELECTION_SCALE = 0.03
"""A candidate whose error is larger by this much is e times less likely."""


def l1(frame: Frames, target: Frames) -> Scalar:
    return jnp.abs(frame - target).mean()


def charbonnier(frame: Frames, target: Frames) -> Scalar:
    return jnp.sqrt((frame - target) ** 2 + 1e-6).mean()


def log_error(frame: Frames, target: Frames) -> Scalar:
    """Falls as the mean of per-image PSNR rises, so easy examples count as much as hard ones."""
    return jnp.log(((frame - target) ** 2).mean(axis=(1, 2, 3)) + 1e-5).mean()


def census(frame: Frames, target: Frames) -> Scalar:
    """RIFE's soft census distance over 7x7 windows, which a change of brightness does not affect."""
    greys = [channel_sum(image * _CENSUS_GREY)[..., 0] for image in (frame, target)]
    margin = (_CENSUS_RADIUS - 1,) * 2
    padded = [jnp.pad(grey, ((0, 0), margin, margin)) for grey in greys]
    centres = [grey[:, 1:-1, 1:-1] for grey in greys]

    def signature(image: Array, centre: Array, offset: Array) -> Array:
        neighbour = lax.dynamic_slice(image, (0, *offset), centre.shape, allow_negative_indices=False)
        return (neighbour - centre) * lax.rsqrt(0.81 + (neighbour - centre) ** 2)

    # One offset at a time, and again in the backward pass, so that 49 maps never exist at once.
    @jax.checkpoint
    def distance(offset: Array) -> Scalar:
        error = (signature(padded[0], centres[0], offset) - signature(padded[1], centres[1], offset)) ** 2
        return (error / (0.1 + error)).sum()

    offsets = np.array(list(np.ndindex(2 * _CENSUS_RADIUS + 1, 2 * _CENSUS_RADIUS + 1)), np.int32)
    return lax.map(distance, offsets).mean() / greys[0].size


def warping(frame0: Frames, frame1: Frames, pair_flow: Flows) -> Scalar:
    """EA-Net's equation 11."""
    return l1(warp(frame1, pair_flow[..., :2]), frame0) + l1(warp(frame0, pair_flow[..., 2:]), frame1)


def distillation(stage_flows: tuple[Array, ...], teacher: Flows) -> Scalar:
    """The mean end-point error in half-resolution pixels, as RIFE's, summed over stages and directions."""
    errors = (((flow - resize_to(teacher, flow.shape[1])) / FLOW_STRIDE) ** 2 for flow in stage_flows)
    return jnp.asarray(
        sum(2 * jnp.sqrt(error[..., ::2] + error[..., 1::2] + 1e-6).mean() for error in errors)
    )


def selection(candidates: tuple[Candidate, ...], target: Frames) -> Scalar:
    """The negative log-likelihood of the target under the mixture of candidates, in units of colour.

    A warp's gradient sees only a pixel or two, so it cannot lead from one motion to a distant one. This can.
    """
    target = hold(resize_to(target, candidates[0].probability.shape[1]))

    errors = [
        lax.stop_gradient(
            hold(
                reduce(jnp.minimum, (channel_sum(jnp.abs(frame - target)) / 3 for frame in candidate.frames))
            )
        )
        for candidate in candidates
    ]
    least = hold(reduce(jnp.minimum, errors))
    terms = [
        (candidate.probability, error - least) for candidate, error in zip(candidates, errors, strict=True)
    ]
    likelihood = sum(probability * jnp.exp(-excess / _SELECTION_SCALE) for probability, excess in terms)
    regret = lax.stop_gradient(sum(probability * excess for probability, excess in terms))
    return -((_SELECTION_SCALE / 3 + regret) * jnp.log(likelihood + 1e-12)).mean()


_RECONSTRUCTION: dict[str, Callable[[Frames, Frames], Scalar]] = {
    "l1": l1,
    "charbonnier": charbonnier,
    "psnr": log_error,
}


def loss_terms(
    config: LossConfig, prediction: Prediction, frames: Float[Array, "b 3 h w 3"], teacher: Flows | None
) -> dict[str, Scalar]:
    """The terms in use, not yet weighted, other than the adversarial ones."""
    target, weights = frames[:, 1], config.weights
    reconstruction = {name: term for name, term in _RECONSTRUCTION.items() if name in weights}
    terms = {name: term(prediction.frame, target) for name, term in reconstruction.items()}
    if config.census:
        terms["census"] = census(prediction.frame, target)
    if config.is_perceptual:
        both = perceptual_terms(prediction.frame, target, config.perceptual_crop)
        terms |= {name: term for name, term in both.items() if name in weights}
    if config.selection:
        terms["selection"] = selection(prediction.candidates, target)
    if config.warping:
        assert prediction.pair_flow is not None
        terms["warping"] = warping(frames[:, 0], frames[:, 2], prediction.pair_flow)
    if config.distillation:
        assert teacher is not None
        terms["distillation"] = distillation(prediction.stage_flows, teacher)
    if config.stage_frames:
        errors = (
            weights[name] * term(frame, resize_to(target, frame.shape[1]))
            for frame in prediction.stage_frames
            for name, term in reconstruction.items()
        )
        terms["stage_frames"] = jnp.asarray(sum(errors) / len(prediction.stage_frames))
    return terms


def unsupported_terms(model: Model, config: LossConfig) -> dict[str, str]:
    """The terms in use that read a field which this model leaves empty, each with that field."""
    fields = {term: field for term, field in _FIELD_READ_BY.items() if term in config.weights}
    if not fields:
        return {}
    prediction, _ = jax.eval_shape(
        lambda: model.init_with_output(jax.random.key(0), *blank_inputs(model), train=True)
    )
    return {term: field for term, field in fields.items() if not jax.tree.leaves(getattr(prediction, field))}
