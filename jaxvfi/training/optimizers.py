"""Optimisers and their schedule. The rate is an argument of the step, so a schedule can follow the clock."""

import math
from typing import Any

import jax
import optax

from jaxvfi.training.config import OptimizerConfig

# The root mean square of a typical Adam update (Liu et al., 2025), which Muon's updates are scaled to.
_ADAM_RMS = 0.2


def learning_rate(config: OptimizerConfig, start: float, end: float) -> float:
    """The rate for a step that takes the run from the share `start` of its schedule to `end`."""
    if end < config.warmup:
        return config.learning_rate * end / config.warmup
    if config.schedule == "cosine":
        height = (1 + math.cos(math.pi * _share_after(config.warmup, start))) / 2
    elif config.schedule == "linear":
        height = 1 - _share_after(config.decay_at, start)
    else:
        height = config.schedule == "constant" or start < config.decay_at
    return config.learning_rate * (config.decay_to + (1 - config.decay_to) * height)


def build_optimizer(config: OptimizerConfig) -> optax.GradientTransformation:
    """Its updates are those for a learning rate of 1."""
    clip = optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity()
    if config.algorithm == "adam":
        decay = optax.add_decayed_weights(config.weight_decay) if config.weight_decay else optax.identity()
        return optax.chain(clip, decay, optax.adam(1.0, config.beta1, config.beta2))
    if config.algorithm == "adamw":
        return optax.chain(
            clip, optax.adamw(1.0, config.beta1, config.beta2, weight_decay=config.weight_decay)
        )
    muon = optax.contrib.muon(
        1.0,
        weight_decay=config.weight_decay,
        adam_b1=config.beta1,
        adam_b2=config.beta2,
        adam_weight_decay=config.weight_decay,
        muon_weight_dimension_numbers=_kernel_axes,
        consistent_rms=_ADAM_RMS,
    )
    return optax.chain(clip, muon)


def _share_after(point: float, progress: float) -> float:
    return min(max(progress - point, 0) / (1 - point), 1)


def _kernel_axes(params: Any) -> Any:
    axes = optax.contrib.MuonDimensionNumbers(reduction_axis=(0, 1, 2), output_axis=3)
    return jax.tree.map(lambda array: axes if array.ndim == 4 else None, params)
