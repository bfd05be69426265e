"""The convolutional parts of swift."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.models.layers import Conv, Features


def _activate(x: Array) -> Array:
    return jnp.maximum(x, 0.1 * x)


def _cell_product(x: Features, kernel: Array, *_: Any, **__: Any) -> Features:
    """A convolution whose stride is its size is a matrix product on cells of pixels."""
    side, (batch, height, width, channels) = len(kernel), x.shape
    x = jnp.pad(x, ((0, 0), (0, -height % side), (0, -width % side), (0, 0)))
    cells = x.reshape(batch, -1, side, x.shape[2] // side, side * channels)
    return jnp.einsum("bhrwc,rco->bhwo", cells, kernel.reshape(side, side * channels, -1))


def _cell_layer(features: int, side: int, **options: Any) -> nn.Conv:
    return nn.Conv(features, (side, side), side, conv_general_dilated=_cell_product, **options)


class Hourglass(nn.Module):
    """Residual convolutions at `1 / stride` of the input's size, around the same at each further halving."""

    widths: tuple[int, ...]
    depths: tuple[int, ...]
    stride: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Features, optional: Features | None = None) -> Features:
        """`optional` holds the cues that a setting, such as `splats`, adds to `x`."""
        width = self.widths[0]

        def refine(x: Features, name: str) -> Features:
            return x + _activate(Conv(width, dtype=self.dtype, name=name)(x))

        stem = partial(_cell_layer, width, self.stride, dtype=self.dtype)
        x = stem(name="stem")(x)
        if optional is not None:
            x += stem(use_bias=False, kernel_init=nn.initializers.zeros, name="optional")(optional)
        x = _activate(x)
        for index in range(self.depths[0]):
            x = refine(x, f"conv{index}")
        if len(self.widths) == 1:
            return x
        inner = Hourglass(self.widths[1:], self.depths[1:], 2, self.dtype, name="inner")(x)
        return refine(x + Expand(width, self.dtype, name="expand")(inner, x.shape[1:3]), "merge")


class Expand(nn.Module):
    """Features at twice the resolution, cut to `size`."""

    features: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Features, size: tuple[int, ...]) -> Features:
        batch, height, width, _ = x.shape
        cells = _cell_layer(4 * self.features, 1, dtype=self.dtype, name="conv")(x)
        cells = cells.reshape(batch, height, width, 2, 2, -1).swapaxes(2, 3)
        return cells.reshape(batch, 2 * height, 2 * width, -1)[:, : size[0], : size[1]]


class Head(nn.Module):
    """Separate float32 planes at twice the resolution, cut to `size`. They start at zero."""

    planes: int
    dtype: Any

    @nn.compact
    def __call__(self, x: Features, size: tuple[int, ...]) -> list[Float[Array, "b H W 1"]]:
        batch, height, width, _ = x.shape
        conv = _cell_layer(
            4 * self.planes, 1, dtype=self.dtype, kernel_init=nn.initializers.zeros, name="conv"
        )
        cells = conv(x).astype(jnp.float32).reshape(batch, height, width, self.planes, 2, 2)
        planes = (plane.swapaxes(2, 3) for plane in jnp.unstack(cells, axis=3))
        return [plane.reshape(batch, 2 * height, 2 * width, 1)[:, : size[0], : size[1]] for plane in planes]
