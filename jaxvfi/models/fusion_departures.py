"""What `FusionModel` can do that RIFE does not. Each has a switch there; docs/rife.md gives the reasons."""

from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames
from jaxvfi.ops.channels import join
from jaxvfi.ops.warp import outside

# Fixed gains, which a convolution could absorb. They bring FusionNet's inputs and outputs to similar sizes,
# so that it starts to learn at once.
RESIDUAL_GAIN = 1 / 8
_DIFFERENCE_GAIN = 8
_FLOW_GAIN = 1 / 8

_OUTSIDE_LOGIT = 4


def balanced_inputs(
    warped0: Frames, warped1: Frames, flow: Float[Array, "b h w 2"]
) -> Float[Array, "b h w 8"]:
    """The warped frames as their centred sum and their difference, and the flow."""
    return join(warped0 + warped1 - 1, _DIFFERENCE_GAIN * (warped0 - warped1), _FLOW_GAIN * flow)


def border_logit(flow: Float[Array, "b h w 2"]) -> Float[Array, "b h w 1"]:
    """Where one frame would be sampled outside itself, this tips the mask towards the other."""
    return _OUTSIDE_LOGIT * (outside(-flow) - outside(flow))
