"""The U-Net that EA-Net uses for flow and for its refinement."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.models.layers import Conv
from jaxvfi.ops.resize import enlarge, max_pool

_SLOPE = 0.1


class UNet(nn.Module):
    """A block of two convolutions for each width on the way down, and for each but the last on the way up."""

    outputs: int
    widths: tuple[int, ...]
    kernels: tuple[int, ...] = (7, 5)
    """Kernel sides in the first blocks. All others are 3."""
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Float[Array, "b h w c"]) -> Float[Array, "b h w outputs"]:
        skips = []
        for level, width in enumerate(self.widths):
            kernel = self.kernels[level] if level < len(self.kernels) else 3
            x = self._layer(max_pool(x, 2) if level else x, width, kernel, f"down{level}a")
            x = self._layer(x, width, kernel, f"down{level}b")
            skips.append(x)
        for level, width in reversed(list(enumerate(self.widths[:-1]))):
            x = self._layer(enlarge(x, 2), width, 3, f"up{level}a")
            x = self._layer(jnp.concatenate([x, skips[level]], axis=-1), width, 3, f"up{level}b")
        # Zeros make an untrained EA-Net a plain blend.
        head = Conv(self.outputs, kernel_init=nn.initializers.zeros, dtype=self.dtype, name="head")
        return head(x).astype(jnp.float32)

    def _layer(self, x: Array, width: int, kernel: int, name: str) -> Array:
        conv = Conv(width, kernel_init=nn.initializers.he_uniform(), dtype=self.dtype, side=kernel, name=name)
        return nn.leaky_relu(conv(x), _SLOPE)
