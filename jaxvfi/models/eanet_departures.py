"""What `EANet` can do that its paper does not. Each has a switch there; docs/eanet.md gives the reasons."""

from flax import linen as nn
from jaxtyping import Array, Float

from jaxvfi.models.contract import Times
from jaxvfi.ops.channels import join

_MEAN_GAIN = 4.0
_DIFFERENCE_GAIN = 8.0


def mean_and_difference(
    first: Float[Array, "b h w c"], last: Float[Array, "b h w c"]
) -> Float[Array, "b h w 2*c"]:
    """Two pictures as their centred mean and their difference, which is where motion shows."""
    mean = (first + last) / 2
    centred = mean - mean.mean(axis=(1, 2), keepdims=True)
    return join(_MEAN_GAIN * centred, _DIFFERENCE_GAIN * (last - first))


def time_weighted(logit: Float[Array, "b h w 1"], t: Times) -> Float[Array, "b h w 1"]:
    """Attention that favours the nearer frame. A logit of 0 gives a cross-fade."""
    first, last = (1 - t) * nn.sigmoid(logit), t * nn.sigmoid(-logit)
    return first / (first + last + 1e-12)
