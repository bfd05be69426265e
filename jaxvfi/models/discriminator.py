"""EA-Net's frame and edge discriminators. They see only frames, so they can train any model."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames, Model
from jaxvfi.models.eanet import EANet
from jaxvfi.models.layers import Conv
from jaxvfi.ops.canny import canny


class Discriminator(nn.Module):
    """How real each picture looks, from 0 to 1."""

    features: int = 64
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, pictures: Float[Array, "b h w c"], train: bool) -> Float[Array, " b"]:
        start = nn.initializers.lecun_uniform()
        conv = partial(Conv, side=4, stride=2, use_bias=False, kernel_init=start, dtype=self.dtype)
        x = pictures
        for layer in range(4):
            x = conv(self.features * 2**layer, name=f"conv{layer}")(x)
            x = nn.BatchNorm(not train, momentum=0.9, dtype=self.dtype, name=f"norm{layer}")(x)
            x = nn.leaky_relu(x, 0.2)
        # The mean makes the score independent of the crop's size.
        pooled = x.astype(jnp.float32).mean(axis=(1, 2))
        return nn.sigmoid(nn.Dense(1, kernel_init=nn.initializers.zeros, name="score")(pooled))[:, 0]


class Discriminators(nn.Module):
    """Equation 12, D(real) - D(made), for each one in use. They maximise it; the generator minimises it."""

    frame: bool = True
    edge: bool = True
    features: int = 64
    dtype: Any = jnp.float32
    thresholds: tuple[float, float] = (EANet.canny_low, EANet.canny_high)
    """Canny's. The edge maps are always soft, or no gradient would reach the model."""

    @nn.compact
    def __call__(self, real: Frames, made: Frames, train: bool = False) -> dict[str, Float[Array, ""]]:
        views = {"frame": lambda frames: frames, "edge": lambda frames: canny(frames, *self.thresholds)}
        gaps = {}
        for name, view in views.items():
            if getattr(self, name):
                # One batch, or batch norm would hide a difference; interleaved, so nothing changes device.
                pictures = jnp.stack([view(real), view(made)], axis=1)
                pictures = pictures.reshape(-1, *pictures.shape[2:])
                scores = Discriminator(self.features, self.dtype, name=name)(pictures, train).reshape(-1, 2)
                gaps[name] = (scores[:, 0] - scores[:, 1]).mean()
        return gaps


def edge_thresholds(model: Model) -> tuple[float, float]:
    """The model's own, if it finds edges itself."""
    return (model.canny_low, model.canny_high) if isinstance(model, EANet) else Discriminators.thresholds
