"""EA-Net (Zhao and Li, 2021): edge-guided flow estimation, then flow refinement with attention."""

from typing import ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Frames, HostFlow, Model, Prediction, Times
from jaxvfi.models.unet import UNet
from jaxvfi.ops.canny import canny
from jaxvfi.ops.channels import join
from jaxvfi.ops.motion import flow_to_frames
from jaxvfi.ops.warp import warp_and_blend, warp_pair

Edges = Float[Array, "b h w 1"]

_DIFFERENCE_GAIN = 8.0
_MEAN_GAIN = 4.0


class Motion(NamedTuple):
    pair_flow: Float[Array, "b h w 4"]
    edges0: Edges
    edges1: Edges


class EANet(Model):
    kind: ClassVar[str] = "eanet"

    edges: Literal["augment", "concat", "two_stream", "none"] = "augment"
    attention: bool = True
    refinement: bool = True
    widths: tuple[int, ...] = (32, 64, 128, 256, 512, 512)
    kernels: tuple[int, ...] = (7, 5)
    """Kernel sides in the U-Nets' first blocks. All others are 3."""
    canny_low: float = 50.0
    canny_high: float = 100.0

    def __post_init__(self) -> None:
        if not self.widths or min(self.widths + self.kernels) < 1:
            raise UserError(f"widths and kernels must be positive, not {self.widths} and {self.kernels}.")
        if not 0 <= self.canny_low <= self.canny_high:
            raise UserError(
                f"canny_low must be from 0 to canny_high ({self.canny_high}), not {self.canny_low}."
            )
        super().__post_init__()

    @property
    def size_multiple(self) -> int:
        return 2 ** (len(self.widths) - 1)

    def setup(self) -> None:
        self.flow_net = UNet(4, self.widths, self.kernels, self.dtype)
        self.edge_flow_net = UNet(4, self.widths, self.kernels, self.dtype)
        self.refine_net = UNet(4 * self.refinement + self.attention, self.widths, self.kernels, self.dtype)

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Motion:
        edges0, edges1 = (canny(frame, self.canny_low, self.canny_high) for frame in (frame0, frame1))
        pair_flow = self.flow_net(_pair(self._guided(frame0, edges0), self._guided(frame1, edges1)))
        if self.edges == "two_stream":
            pair_flow = (
                pair_flow + self.edge_flow_net(jnp.concatenate([edges0, edges1], axis=-1))
            ) / 2  # (3)
        return Motion(pair_flow, edges0, edges1)

    def synthesize(
        self, frame0: Frames, frame1: Frames, encoded: Motion, t: Times, train: bool
    ) -> Prediction:
        pair_flow = encoded.pair_flow
        # Equations 5 and 6 give two estimates of each flow. The one from the nearer frame counts for more.
        flow = linear_flow = flow_to_frames((1 - t) * pair_flow[..., :2] - t * pair_flow[..., 2:], t)
        warped0, warped1 = warp_pair(frame0, frame1, flow)
        mask = jnp.full_like(encoded.edges0, 0.5)
        if self.refinement or self.attention:
            inputs = [_pair(frame0, frame1), _pair(warped0, warped1), pair_flow, flow]
            output = self.refine_net(join(*inputs))
            if self.refinement:
                flow = flow + output[..., :4]
            if self.attention:
                mask = _attention(output[..., -1:], t)
        extras = {"edges0": encoded.edges0, "edges1": encoded.edges1, "linear_flow": linear_flow}
        frame = warp_and_blend(frame0, frame1, flow, mask)  # (7)
        return Prediction(frame, flow, mask, pair_flow, stage_flows=(linear_flow, flow), extras=extras)

    def _guided(self, frame: Frames, edges: Edges) -> Float[Array, "b h w c"]:
        if self.edges == "augment":
            return (frame + frame * edges) / 2  # (1)
        if self.edges == "concat":
            return jnp.concatenate([frame, frame * edges], axis=-1)  # (2)
        return frame


def _pair(first: Float[Array, "b h w c"], last: Float[Array, "b h w c"]) -> Float[Array, "b h w 2*c"]:
    """Two pictures as their centred mean and their difference, which is where motion shows."""
    mean = (first + last) / 2
    centred = mean - mean.mean(axis=(1, 2), keepdims=True)
    return join(_MEAN_GAIN * centred, _DIFFERENCE_GAIN * (last - first))


def _attention(logit: Float[Array, "b h w 1"], t: Times) -> Float[Array, "b h w 1"]:
    """A0, with A1 = 1 - A0 (equation 8). A logit of 0 gives a cross-fade."""
    first, last = (1 - t) * nn.sigmoid(logit), t * nn.sigmoid(-logit)
    return first / (first + last + 1e-12)
