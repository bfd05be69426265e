"""RIFE (Huang et al., 2020) in the early form that FastRIFE starts from: IFNet's flow, then the fusion."""

from dataclasses import replace
from typing import Any, ClassVar

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Frames, Prediction, Times
from jaxvfi.models.fusion import FusionModel, HalfFlow
from jaxvfi.models.layers import Conv, Features, PReLU, SqueezeExcite
from jaxvfi.ops.channels import join
from jaxvfi.ops.resize import enlarge, pixel_shuffle, shrink
from jaxvfi.ops.warp import warp

_SCALES = (4, 2, 1)


class NormedConv(nn.Module):
    features: int
    stride: int = 1
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features, train: bool) -> Features:
        x = Conv(self.features, self.stride, use_bias=False, dtype=self.dtype, name="conv")(x)
        return nn.BatchNorm(not train, momentum=0.9, epsilon=1e-5, dtype=self.dtype, name="norm")(x)


class ResidualBlock(nn.Module):
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features, train: bool) -> Features:
        body = PReLU(name="activation1")(NormedConv(x.shape[-1], dtype=self.dtype, name="conv1")(x, train))
        body = NormedConv(x.shape[-1], dtype=self.dtype, name="conv2")(body, train)
        return PReLU(name="activation2")(SqueezeExcite(self.dtype, name="gate")(body) + x)


class IFBlock(nn.Module):
    """A correction to the flow, worked out at 1 / `scale` of the input's size. Untrained, it is zero."""

    features: int
    scale: int
    depth: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features, train: bool) -> Float[Array, "b h w 2"]:
        x = NormedConv(self.features, 2, self.dtype, name="stem")(shrink(x, self.scale), train)
        x = PReLU(name="activation")(x)
        for index in range(self.depth):
            x = ResidualBlock(self.dtype, name=f"residual{index}")(x, train)
        x = Conv(8, kernel_init=nn.initializers.zeros, dtype=self.dtype, name="head")(x)
        return enlarge(pixel_shuffle(x.astype(jnp.float32)), self.scale)


class IFNet(nn.Module):
    """The flow after each of three blocks, coarsest first."""

    widths: tuple[int, int, int]
    depth: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, frame0: Frames, frame1: Frames, train: bool) -> list[HalfFlow]:
        half0, half1 = shrink(frame0, 2), shrink(frame1, 2)
        inputs, flows = [half0, half1], list[Array]()
        for index, (features, scale) in enumerate(zip(self.widths, _SCALES, strict=True)):
            block = IFBlock(features, scale, self.depth, self.dtype, name=f"block{index}")
            flow = block(join(*inputs), train) + (flows[-1] if flows else 0)
            inputs = [warp(half0, flow), warp(half1, -flow), flow]
            flows.append(flow)
        return flows


class Rife(FusionModel):
    kind: ClassVar[str] = "rife"

    flow_widths: tuple[int, int, int] = (192, 128, 64)
    """Channels of IFNet's three blocks."""
    flow_depth: int = 6
    """Residual blocks in each of them."""

    def __post_init__(self) -> None:
        if min(self.flow_widths) < 1 or not 0 <= self.flow_depth <= 64:
            raise UserError("model.flow_widths must be at least 1, and model.flow_depth from 0 to 64.")
        super().__post_init__()

    @nn.compact
    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        flows = IFNet(self.flow_widths, self.flow_depth, self.dtype, name="ifnet")(frame0, frame1, train)
        stages = tuple(2 * jnp.concatenate([flow, -flow], axis=-1) for flow in flows)
        return replace(self.fuse(frame0, frame1, flows[-1]), stage_flows=stages)
