"""Practical-RIFE 4.x (Huang): blocks at rising resolutions correct a flow and a mask, for any t."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames, HostFlow, Model, Prediction, Times
from jaxvfi.models.layers import Conv, Features, PReLU, UpConv
from jaxvfi.ops.channels import join, spread
from jaxvfi.ops.resize import enlarge, pixel_shuffle, resize_to, shrink
from jaxvfi.ops.warp import warp_pair

TRUNK_DEPTH = 8
_LEAK = 0.2
_TRUNK_INIT = nn.initializers.variance_scaling(1 / 3, "fan_in", "uniform")


@dataclass(frozen=True)
class Design:
    widths: tuple[int, ...]
    outputs: int
    """Channels out of a block: 4 of flow, the mask's logit, and any features for the next block."""
    residual: bool
    """Residual layers with leaky ReLU and a head that shuffles, in place of plain layers with PReLU."""
    encoder: bool
    """Frames bring learned features, and each block replaces the mask and features instead of adding."""


_LATEST = Design((192, 128, 96, 64, 32), outputs=13, residual=True, encoder=True)
DESIGNS = {
    "4.0": Design((192, 128, 96, 64), outputs=5, residual=False, encoder=False),
    "4.6": Design((192, 128, 96, 64), outputs=6, residual=True, encoder=False),
    "4.25": _LATEST,
    "4.26": _LATEST,
}


class Encoder(nn.Module):
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Frames) -> Float[Array, "b h w 4"]:
        for index, stride in enumerate((2, 1, 1)):
            x = nn.leaky_relu(Conv(16, stride, dtype=self.dtype, name=f"conv{index}")(x), _LEAK)
        return UpConv(4, dtype=self.dtype, name="head")(x).astype(jnp.float32)


class Block(nn.Module):
    """Its output has the size of its input, or half of it in version 4.0. Untrained, it is zero."""

    width: int
    design: Design
    dtype: Any = jnp.float32

    @nn.compact
    def __call__(self, x: Features) -> Features:
        residual = self.design.residual

        def activate(x: Array, layer: str) -> Array:
            return nn.leaky_relu(x, _LEAK) if residual else PReLU(name=f"{layer}_activation")(x)

        for name, features in ("stem0", self.width // 2), ("stem1", self.width):
            x = activate(Conv(features, 2, dtype=self.dtype, name=name)(x), name)
        stem = x
        for name in (f"trunk{index}" for index in range(TRUNK_DEPTH)):
            y = Conv(self.width, kernel_init=_TRUNK_INIT, dtype=self.dtype, name=name)(x)
            if residual:
                beta = self.param(f"{name}_beta", nn.initializers.ones, (self.width,))
                y = y * spread(beta.astype(y.dtype), y.shape) + x
            x = activate(y, name)
        outputs = self.design.outputs * (4 if residual else 1)
        head = UpConv(outputs, nn.initializers.zeros, self.dtype, name="head")
        return (pixel_shuffle(head(x)) if residual else head(x + stem)).astype(jnp.float32)


class Rife4(Model):
    """One pass, without the ensemble or version 4.0's retry on large motion."""

    kind: ClassVar[str] = "rife4"
    padding: ClassVar[Literal["edge", "zeros"]] = "zeros"

    version: Literal["4.0", "4.6", "4.25", "4.26"] = "4.26"
    coarsening: Literal[1, 2, 4] = 1
    """Every block works this many times coarser: 1 / the authors' `scale`. They advise 2 for 4K."""

    @property
    def size_multiple(self) -> int:
        return 2 ** (len(DESIGNS[self.version].widths) + 1) * self.coarsening

    @nn.compact
    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Any:
        if not DESIGNS[self.version].encoder:
            return None
        encoder = Encoder(self.dtype, name="encoder")
        return encoder(frame0), encoder(frame1)

    @nn.compact
    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        design = DESIGNS[self.version]
        pairs = [(frame0, frame1), encoded] if design.encoder else [(frame0, frame1)]
        height = frame0.shape[1]
        flows: list[Array] = []
        carried: list[Array] = []
        for index, width in enumerate(design.widths):
            scale = self.size_multiple >> (index + 2)
            if flows:
                sparse_flow, step = _at_cell_centres(flows[-1], scale)
                images = [shrink(x, step) for pair in pairs for x in warp_pair(pair[0], pair[1], sparse_flow)]
                state = [_sum_at(carried, height // scale), shrink(flows[-1], scale) / scale]
            else:
                images, state = [shrink(x, scale) for pair in pairs for x in pair], []
            time = jnp.broadcast_to(t, (*images[0].shape[:3], 1))
            output = Block(width, design, self.dtype, name=f"block{index}")(join(*images, time, *state))
            correction, logit, features = jnp.split(output, [4, 5], axis=-1)
            factor = height // output.shape[1]
            flows.append(enlarge(correction * factor, factor) + (flows[-1] if flows else 0))
            if not design.encoder:
                carried.append(logit)
            else:
                carried = [logit if width == design.widths[-1] else join(logit, features)]
        warped0, warped1 = warp_pair(frame0, frame1, flows[-1])
        mask = nn.sigmoid(_sum_at(carried, height))
        return Prediction(
            frame=warped1 + mask * (warped0 - warped1),
            flow=flows[-1],
            mask=mask,
            stage_flows=tuple(flows),
            extras={"warped_0": warped0, "warped_1": warped1},
        )


def _at_cell_centres(flow: Float[Array, "b h w 4"], scale: int) -> tuple[Float[Array, "b H W 4"], int]:
    """A flow that warps only the pixels that shrinking by `scale` reads, and the shrinking still due."""
    if scale <= 2:
        return flow, scale
    batch, height, width, _ = flow.shape
    cells = flow.reshape(batch, height // scale, scale, width // scale, scale, 4)
    middle = slice(scale // 2 - 1, scale // 2 + 1)
    sparse = cells[:, :, middle, :, middle].reshape(batch, 2 * height // scale, 2 * width // scale, 4)
    # From where each pixel now lies to where it lay in the whole frame.
    x, y = (jnp.arange(sparse.shape[axis]) // 2 * (scale - 2) + middle.start for axis in (2, 1))
    return sparse + jnp.where(jnp.arange(4) % 2, y[:, None, None], x[:, None]), 2


def _sum_at(maps: list[Features], height: int) -> Features:
    """The authors enlarge each map to full size and shrink the sum, which gives exactly this."""
    first, *rest = (resize_to(x, height) for x in maps)
    return sum(rest, first)
