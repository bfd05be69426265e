"""EA-Net (Zhao and Li, 2021): edge-guided flow estimation, then flow refinement with attention."""

from typing import ClassVar, Literal, NamedTuple

import jax.numpy as jnp
from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Frames, HostFlow, Model, Prediction, Times
from jaxvfi.models.eanet_departures import mean_and_difference, time_weighted
from jaxvfi.models.unet import UNet
from jaxvfi.ops.canny import canny
from jaxvfi.ops.channels import join
from jaxvfi.ops.motion import flow_to_frames
from jaxvfi.ops.warp import warp_pair

Edges = Float[Array, "b h w 1"]
Mechanism = Literal["augment", "concat", "two_stream", "none"]


class Motion(NamedTuple):
    pair_flow: Float[Array, "b h w 4"]
    attention_logit: Float[Array, "b h w n"]
    """One channel if the flow's U-Net gives the attention too, and otherwise none."""
    edges0: Edges
    edges1: Edges


def edge_guided(frame: Frames, edges: Edges, mechanism: Mechanism) -> Float[Array, "b h w c"]:
    if mechanism == "augment":
        return (frame + frame * edges) / 2  # (1)
    if mechanism == "concat":
        return join(frame, frame * edges)  # (2)
    return frame


class EANet(Model):
    kind: ClassVar[str] = "eanet"

    edges: Mechanism = "augment"
    """How edges guide the flow: equation 1, 2 or 3, or not at all."""
    attention: bool = True
    """Without it, both warped frames have the weight 0.5."""
    refinement: bool = True
    """Without it there is no second U-Net, and the first gives the attention."""
    widths: tuple[int, ...] = (32, 64, 128, 256, 512, 512)
    """Channels of the U-Nets' blocks."""
    kernels: tuple[int, ...] = (7, 5)
    """Kernel sides in the U-Nets' first blocks. All others are 3."""
    canny_low: float = 50.0
    """Canny's threshold for weak edges, in OpenCV's units. The edge discriminator uses it too."""
    canny_high: float = 100.0
    """The same for strong edges."""

    input_gains: bool = True
    """Not in the paper: a pair of pictures enters a U-Net as its amplified mean and difference."""
    time_weighted_attention: bool = True
    """Not in the paper: the attention is weighted towards the nearer frame."""
    soft_edges: bool = True
    """Not in the paper: the edge maps run from 0 to 1 instead of being binary."""
    attention_net: bool = False
    """Not in the paper: without refinement, the second U-Net stays, to give the attention alone."""
    plain_edge_stream: bool = False
    """With `input_gains`, the edge maps of `two_stream` still enter their U-Net as they are."""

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

    @property
    def _has_second_net(self) -> bool:
        return self.refinement or (self.attention and self.attention_net)

    def setup(self) -> None:
        outputs = 4 + (self.attention and not self._has_second_net)
        self.flow_net = UNet(outputs, self.widths, self.kernels, self.dtype)
        self.edge_flow_net = UNet(outputs, self.widths, self.kernels, self.dtype)
        self.refine_net = UNet(4 * self.refinement + self.attention, self.widths, self.kernels, self.dtype)

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Motion:
        """Edge-guided flow estimation (section III-A)."""
        edges0, edges1 = self._edge_map(frame0), self._edge_map(frame1)
        guided = edge_guided(frame0, edges0, self.edges), edge_guided(frame1, edges1, self.edges)
        output = self.flow_net(self._pair(*guided))
        if self.edges == "two_stream":
            pair = join if self.plain_edge_stream else self._pair
            output = (output + self.edge_flow_net(pair(edges0, edges1))) / 2  # (3)
        return Motion(output[..., :4], output[..., 4:], edges0, edges1)

    def synthesize(
        self, frame0: Frames, frame1: Frames, encoded: Motion, t: Times, train: bool
    ) -> Prediction:
        """Edge-protected frame synthesis (section III-B)."""
        pair_flow, logit, edges0, edges1 = encoded
        # Equations 5 and 6 give two estimates of each flow. The one from the nearer frame counts for more.
        flow = linear_flow = flow_to_frames((1 - t) * pair_flow[..., :2] - t * pair_flow[..., 2:], t)
        if self._has_second_net:
            warped = warp_pair(frame0, frame1, flow)  # (4)
            output = self.refine_net(join(self._pair(frame0, frame1), self._pair(*warped), pair_flow, flow))
            logit = output[..., -1:]
            if self.refinement:
                flow = flow + output[..., :4]
        mask = self._attention(logit, t) if self.attention else jnp.full_like(edges0, 0.5)
        warped0, warped1 = warp_pair(frame0, frame1, flow)
        frame = mask * warped0 + (1 - mask) * warped1  # (7) and (8)
        extras = {"edges0": edges0, "edges1": edges1, "linear_flow": linear_flow}
        return Prediction(frame, flow, mask, pair_flow, stage_flows=(linear_flow, flow), extras=extras)

    def _edge_map(self, frame: Frames) -> Edges:
        strength = canny(frame, self.canny_low, self.canny_high)
        return strength if self.soft_edges else (strength > 0.5).astype(strength.dtype)

    def _pair(self, first: Float[Array, "b h w c"], last: Float[Array, "b h w c"]) -> Array:
        return mean_and_difference(first, last) if self.input_gains else join(first, last)

    def _attention(self, logit: Float[Array, "b h w 1"], t: Times) -> Float[Array, "b h w 1"]:
        return time_weighted(logit, t) if self.time_weighted_attention else nn.sigmoid(logit)
