"""The layers that models share."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.ops.channels import spread
from jaxvfi.ops.convolution import convolve

Features = Float[Array, "b _h _w _c"]
"""A layer may change any size but the batch's."""


class Conv(nn.Module):
    """With zeros on every side, as in PyTorch. At stride 2, "SAME" pads differently."""

    features: int
    stride: int = 1
    use_bias: bool = True
    kernel_init: nn.initializers.Initializer = nn.initializers.lecun_normal()
    dtype: Any = jnp.float32
    side: int = 3

    @nn.compact
    def __call__(self, x: Features) -> Features:
        kernel = self.param("kernel", self.kernel_init, (self.side, self.side, x.shape[-1], self.features))
        x = convolve(x.astype(self.dtype), kernel.astype(self.dtype), self.stride)
        if self.use_bias:
            x += spread(self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype), x.shape)
        return x


class PReLU(nn.Module):
    per_channel: bool = True

    @nn.compact
    def __call__(self, x: Array) -> Array:
        slope = self.param("slope", nn.initializers.constant(0.25), (x.shape[-1] if self.per_channel else 1,))
        return jnp.where(
            x >= 0, x, spread(jnp.broadcast_to(slope.astype(x.dtype), x.shape[-1:]), x.shape) * x
        )


class UpConv(nn.Module):
    """`nn.ConvTranspose` with a 4x4 kernel and stride 2, without multiplying by the zeros between pixels."""

    features: int
    kernel_init: nn.initializers.Initializer = nn.initializers.variance_scaling(4, "fan_in", "normal")
    """The fan-in counts all 16 taps, of which an output sees 4."""
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features) -> Float[Array, "b H W features"]:
        batch, height, width, channels = x.shape
        kernel = self.param("kernel", self.kernel_init, (4, 4, channels, self.features))
        bias = self.param("bias", nn.initializers.zeros, (self.features,))
        # Each 2x2 window of the input yields the four output pixels that lie between its centres.
        taps = kernel.astype(self.dtype).reshape(2, 2, 2, 2, channels, self.features)[:, ::-1, :, ::-1]
        taps = taps.transpose(0, 2, 4, 1, 3, 5).reshape(2, 2, channels, 4 * self.features)
        cells = convolve(jnp.pad(x.astype(self.dtype), ((0, 0), (1, 0), (1, 0), (0, 0))), taps)
        cells = cells.reshape(batch, height + 1, width + 1, 2, 2 * self.features).swapaxes(2, 3)
        image = cells.reshape(batch, 2 * height + 2, 2 * width + 2, self.features)
        return image[:, 1:-1, 1:-1] + bias.astype(self.dtype)


class SqueezeExcite(nn.Module):
    """Scales each channel by a gate computed from the means of all channels."""

    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features) -> Features:
        gate = nn.Dense(16, use_bias=False, dtype=self.dtype, name="squeeze")(x.mean(axis=(1, 2)))
        gate = PReLU(per_channel=False, name="activation")(gate)
        gate = nn.Dense(x.shape[-1], use_bias=False, dtype=self.dtype, name="excite")(gate)
        return x * nn.sigmoid(gate)[:, None, None]
