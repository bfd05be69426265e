"""Losses on VGG-16's features, which ask for a frame that looks like its target."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.models.contract import Prediction
from jaxvfi.models.vgg import unit_features
from jaxvfi.training.losses.registry import Scalar, Truth, register_loss
from jaxvfi.weights.hub import vgg16

_LAYERS = ("relu1_2", "relu2_2", "relu3_1")


@register_loss("perceptual", "gram")
def perceptual_terms(prediction: Prediction, truth: Truth) -> dict[str, Scalar]:
    """`perceptual` is the distance between VGG-16's features, and `gram` that between their Gram matrices.

    Each is summed over the layers. `gram` compares textures wherever they lie (Gatys et al., 2016).
    """
    frame, target, window = prediction.frame, truth.frame, truth.config.perceptual_crop
    top, left = (max(side - window, 0) // 2 if window else 0 for side in frame.shape[1:3])
    made, true = (
        unit_features(vgg16(), picture[:, top:, left:][:, : window or None, : window or None], _LAYERS, 1e-6)
        for picture in (frame, lax.stop_gradient(target))
    )
    distances = [jnp.square(a - b).sum(axis=-1).mean() for a, b in zip(made, true, strict=True)]
    textures = [
        jnp.sqrt(jnp.square(_gram(a) - _gram(b)).sum(axis=(1, 2)) + 1e-10).mean()
        for a, b in zip(made, true, strict=True)
    ]
    return {"perceptual": jnp.asarray(sum(distances)), "gram": jnp.asarray(sum(textures))}


def _gram(features: Float[Array, "b h w c"]) -> Float[Array, "b c c"]:
    pixels = lax.collapse(features, 1, 3)
    return pixels.mT @ pixels / pixels.shape[1]
