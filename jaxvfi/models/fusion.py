"""ContextNet and FusionNet: from two frames and the flow at the midpoint to the middle frame."""

from typing import Any, ClassVar

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Frames, Model, Prediction
from jaxvfi.models.fusion_departures import RESIDUAL_GAIN, balanced_inputs, border_logit
from jaxvfi.models.layers import Conv, Features, PReLU, SqueezeExcite, UpConv
from jaxvfi.ops.channels import join
from jaxvfi.ops.resize import enlarge, shrink
from jaxvfi.ops.sampling import Kernel
from jaxvfi.ops.warp import warp

HalfFlow = Float[Array, "b h/2 w/2 2"]
"""From the middle frame to frame 0, in half-resolution pixels. Its negation points to frame 1."""

_LEVELS = 4


class DownBlock(nn.Module):
    """A residual block that halves the resolution."""

    features: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features) -> Features:
        body = PReLU(name="activation1")(Conv(self.features, 2, dtype=self.dtype, name="conv1")(x))
        body = Conv(self.features, dtype=self.dtype, name="conv2")(body)
        body = SqueezeExcite(self.dtype, name="gate")(body)
        shortcut = Conv(self.features, 2, use_bias=False, dtype=self.dtype, name="shortcut")(x)
        return PReLU(name="activation2")(body + shortcut)


class ContextNet(nn.Module):
    """A frame's features at 1/2 to 1/16 of its size, each warped to the midpoint."""

    width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, frame: Frames, flow: HalfFlow) -> list[Features]:
        x, levels = frame, []
        for level in range(_LEVELS):
            x = DownBlock(self.width << level, self.dtype, name=f"down{level}")(x)
            flow = shrink(flow, 2) / 2 if level else flow
            levels.append(warp(x, flow))
        return levels


class FusionNet(nn.Module):
    """A U-Net that gives logits of the residual (channels 0-2) and the mask (3). Untrained, they are zero."""

    width: int
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features, context0: list[Features], context1: list[Features]) -> Features:
        skips = []
        for level in range(_LEVELS):
            skips.append(DownBlock(2 * self.width << level, self.dtype, name=f"down{level}")(x))
            x = join(skips[-1], context0[level], context1[level])
        for level in reversed(range(_LEVELS)):
            x = UpConv(self.width << level, dtype=self.dtype, name=f"up{level}")(x)
            x = PReLU(name=f"up{level}_activation")(x)
            if level:
                x = join(x, skips[level - 1])
        head = Conv(4, kernel_init=nn.initializers.zeros, dtype=self.dtype, name="head")
        return head(x).astype(jnp.float32)


class FusionModel(Model):
    """What RIFE and FastRIFE have in common, under the same parameter names. They differ in their flow."""

    midpoint_only: ClassVar[bool] = True

    width: int = 16
    """Channels of ContextNet's first level; every other width of the two networks is a multiple."""
    kernel: Kernel = "cubic"
    """How the two frames are sampled. The papers use "linear"."""
    gains: bool = True
    """Not in the papers: the networks' inputs are centred, and they and the residual have fixed gains."""
    border_bias: bool = True
    """Not in the papers: where one frame would be sampled outside itself, the mask favours the other."""
    clamp: bool = False
    """As in the papers: the frame is clipped to [0, 1] before the losses see it."""

    def __post_init__(self) -> None:
        if self.width < 1:
            raise UserError(f"model.width must be at least 1, not {self.width}.")
        super().__post_init__()

    @property
    def size_multiple(self) -> int:
        return 2**_LEVELS

    @nn.nowrap
    def fuse(self, frame0: Frames, frame1: Frames, half_flow: HalfFlow) -> Prediction:
        """To be called from a compact method."""
        flow = 2 * enlarge(half_flow, 2)
        warped0, warped1 = warp(frame0, flow, self.kernel), warp(frame1, -flow, self.kernel)
        context = ContextNet(self.width, self.dtype, name="context")
        context0 = context(self._context_input(frame0), half_flow)
        context1 = context(self._context_input(frame1), -half_flow)
        fusion = FusionNet(self.width, self.dtype, name="fusion")
        logits = fusion(self._fusion_input(warped0, warped1, flow), context0, context1)
        residual, mask = self._residual(logits[..., :3]), self._mask(logits[..., 3:], flow)
        frame = mask * warped0 + (1 - mask) * warped1 + residual
        return Prediction(
            frame=jnp.clip(frame, 0, 1) if self.clamp else frame,
            flow=jnp.concatenate([flow, -flow], axis=-1),
            mask=mask,
            extras={"warped_0": warped0, "warped_1": warped1, "residual": residual + 0.5},
        )

    @nn.nowrap
    def _context_input(self, frame: Frames) -> Frames:
        return frame - 0.5 if self.gains else frame

    @nn.nowrap
    def _fusion_input(self, warped0: Frames, warped1: Frames, flow: Float[Array, "b h w 2"]) -> Features:
        return balanced_inputs(warped0, warped1, flow) if self.gains else join(warped0, warped1, flow)

    @nn.nowrap
    def _residual(self, logits: Frames) -> Frames:
        return 2 * nn.sigmoid(RESIDUAL_GAIN * logits if self.gains else logits) - 1

    @nn.nowrap
    def _mask(self, logit: Float[Array, "b h w 1"], flow: Float[Array, "b h w 2"]) -> Float[Array, "b h w 1"]:
        return nn.sigmoid(logit + border_logit(flow) if self.border_bias else logit)
