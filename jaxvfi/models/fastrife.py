"""FastRIFE (Kubas and Sarwas, 2021): RIFE's fusion on OpenCV flow."""

from dataclasses import replace
from functools import reduce
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from flax import linen as nn
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import Frames, HostFlow, Prediction, Times
from jaxvfi.models.fusion import FusionModel, HalfFlow
from jaxvfi.ops.channels import channel_sum, hold
from jaxvfi.ops.motion import velocities_at
from jaxvfi.ops.resize import average_pool, resize_to
from jaxvfi.ops.stencils import cross, shift
from jaxvfi.ops.warp import warp

Grey = Float[Array, "b h w 1"]

_WINDOW = range(-2, 3)
_NOISE_FLOOR = 0.002
_SHARPNESS = 8


class FastRife(FusionModel):
    kind: ClassVar[str] = "fastrife"

    flow: FlowSettings = FlowSettings(method="farneback", max_pixels=320_000)
    neighbours: tuple[int, ...] = (16, 8, 3)
    """For each round of choosing among flow vectors, how many vectors away the candidates lie."""

    @property
    def host_flow(self) -> FlowSettings:
        return self.flow

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Any:
        return flow

    @nn.compact
    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        stride = frame0.shape[1] // encoded.shape[1]
        grey0, grey1 = (average_pool(channel_sum(frame) / 3, stride) for frame in (frame0, frame1))
        flow = midpoint_flow(grey0, grey1, encoded.astype(jnp.float32) / stride, self.neighbours)
        prediction = self.fuse(frame0, frame1, resize_to(flow, frame0.shape[1] // 2) * (stride / 2))
        return replace(prediction, extras={"host_flow": encoded, **prediction.extras})


def midpoint_flow(grey0: Grey, grey1: Grey, pair_flow: HostFlow, neighbours: tuple[int, ...]) -> HalfFlow:
    """The flow from the midpoint to frame 0, which the paper does not say how to get. It has no parameters.

    Window-based flow bleeds over the edges of objects, so each pixel chooses among both directions'
    estimates, rest, and its neighbours' vectors. With no rounds, it is the mean of the two estimates.
    """
    forward, backward = velocities_at(pair_flow, jnp.full((len(pair_flow), 1, 1, 1), 0.5))
    flow = -(forward + backward) / 4
    candidates = [-forward / 2, -backward / 2, jnp.zeros_like(flow)]
    for distance in neighbours:
        candidates += [flow, *cross(hold(flow), distance)]
        flow, candidates = _best_matching(grey0, grey1, hold(jnp.stack(candidates))), []
    return flow


def _best_matching(grey0: Grey, grey1: Grey, candidates: Float[Array, "n b h w 2"]) -> HalfFlow:
    """The mean of the candidates, weighted steeply by how alike the frames look along each."""

    def mismatch(flow: Array) -> Array:
        error = jnp.abs(warp(grey0, flow) - warp(grey1, -flow))
        for axis in (2, 1):
            error = hold(error)
            error = jnp.asarray(sum(shift(error, offset, axis) for offset in _WINDOW)) / len(_WINDOW)
        return error

    errors = hold(_NOISE_FLOOR + jax.vmap(mismatch)(candidates))
    weights = hold((lax.stop_gradient(reduce(jnp.minimum, errors)) / errors) ** _SHARPNESS)
    return hold(reduce(jnp.add, weights * candidates) / reduce(jnp.add, weights))
