"""VGG-16 (Simonyan and Zisserman, 2015), whose features measure how alike two pictures look."""

from collections.abc import Collection, Mapping

import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxvfi.ops.channels import channel_sum
from jaxvfi.ops.convolution import convolve

Weights = Mapping[str, tuple[np.ndarray, np.ndarray]]
"""The kernel and the bias before each activation."""

LAYERS = tuple(
    f"relu{block}_{index + 1}" for block, depth in enumerate((2, 2, 3, 3, 3), 1) for index in range(depth)
)
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32)
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32)


def unit_features(
    weights: Weights, pictures: Float[Array, "b h w 3"], layers: Collection[str], softening: float = 1e-20
) -> list[Float[Array, "b _ _ _"]]:
    """The activations of `layers`, of unit length at each pixel. `softening` joins the squared length."""
    x, features = (pictures - _IMAGENET_MEAN) / _IMAGENET_DEVIATION, []
    for name in LAYERS[: max(map(LAYERS.index, layers)) + 1]:
        if name.endswith("_1") and name != LAYERS[0]:
            x = _max_pool(x)
        kernel, bias = weights[name]
        x = jnp.maximum(convolve(x, jnp.asarray(kernel)) + bias, 0)
        if name in layers:
            features.append(x * (channel_sum(x * x) + softening) ** -0.5)
    return features


def _max_pool(x: Array) -> Array:
    batch, height, width, channels = x.shape
    cells = x[:, : height // 2 * 2, : width // 2 * 2].reshape(batch, height // 2, 2, width // 2, 2, channels)
    return cells.max(axis=(2, 4))
