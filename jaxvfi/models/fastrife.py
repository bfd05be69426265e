"""FastRIFE (Kubas and Sarwas, 2021): RIFE's fusion on OpenCV flow."""

from dataclasses import replace
from typing import Any, ClassVar

import jax.numpy as jnp
from flax import linen as nn

from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import Frames, HostFlow, Prediction, Times
from jaxvfi.models.fusion import FusionModel, HalfFlow
from jaxvfi.models.vector_search import search_vectors
from jaxvfi.ops.motion import velocities_at
from jaxvfi.ops.resize import resize_to


class FastRife(FusionModel):
    kind: ClassVar[str] = "fastrife"

    flow: FlowSettings = FlowSettings(method="farneback", max_pixels=320_000)
    neighbours: tuple[int, ...] = (16, 8, 3)
    """For each round of the vector search, how many vectors away the candidates lie. The paper has none."""

    @property
    def host_flow(self) -> FlowSettings:
        return self.flow

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Any:
        return flow

    @nn.compact
    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        prediction = self.fuse(frame0, frame1, midpoint_flow(frame0, frame1, encoded, self.neighbours))
        return replace(prediction, extras={"host_flow": encoded, **prediction.extras})


def midpoint_flow(
    frame0: Frames, frame1: Frames, pair_flow: HostFlow, neighbours: tuple[int, ...]
) -> HalfFlow:
    """What takes the place of IFNet's flow. The paper does not say how to get it from OpenCV's.

    Each direction's flow gives an estimate, and the search starts from their mean.
    """
    stride = frame0.shape[1] // pair_flow.shape[1]
    velocities = velocities_at(pair_flow.astype(jnp.float32) / stride, jnp.full((len(frame0), 1, 1, 1), 0.5))
    estimates = [-velocity / 2 for velocity in velocities]
    flow = (estimates[0] + estimates[1]) / 2
    if neighbours:
        flow = search_vectors(frame0, frame1, flow, estimates, neighbours)
    return resize_to(flow, frame0.shape[1] // 2) * (stride / 2)
