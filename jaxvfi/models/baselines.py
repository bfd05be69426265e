"""Models without a network."""

from typing import Any, ClassVar

import jax.numpy as jnp

from jaxvfi.flow.settings import FlowSettings
from jaxvfi.models.contract import Frames, HostFlow, Model, Prediction, Times
from jaxvfi.ops.motion import flow_at
from jaxvfi.ops.resize import enlarge
from jaxvfi.ops.warp import warp_and_blend


class Blend(Model):
    """A cross-fade."""

    kind: ClassVar[str] = "blend"

    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        mask = jnp.broadcast_to(1 - t, (*frame0.shape[:3], 1))
        return Prediction(frame0 + t * (frame1 - frame0), jnp.zeros((*frame0.shape[:3], 4)), mask)


class FlowBlend(Model):
    """Host flow moved to time t, then a warp and a cross-fade."""

    kind: ClassVar[str] = "dis"

    flow: FlowSettings = FlowSettings(
        max_pixels=600_000, min_shrink=2, dis_patch_stride=3, dis_descent_steps=25
    )

    @property
    def host_flow(self) -> FlowSettings:
        return self.flow

    def encode(self, frame0: Frames, frame1: Frames, flow: HostFlow | None, train: bool) -> Any:
        return flow

    def synthesize(self, frame0: Frames, frame1: Frames, encoded: Any, t: Times, train: bool) -> Prediction:
        stride = frame0.shape[1] // encoded.shape[1]
        flow = enlarge(flow_at(encoded / stride, t) * stride, stride)
        mask = jnp.broadcast_to(1 - t, (*frame0.shape[:3], 1))
        return Prediction(warp_and_blend(frame0, frame1, flow, mask), flow, mask)
