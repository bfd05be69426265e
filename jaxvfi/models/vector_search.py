"""FastRIFE's choice among flow vectors, which is not in its paper. It has no parameters."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames
from jaxvfi.ops.resize import average_pool
from jaxvfi.ops.stencils import cross, shift
from jaxvfi.ops.warp import warp

Grey = Float[Array, "b h_flow w_flow 1"]
Flow = Float[Array, "b h_flow w_flow 2"]
"""From the midpoint to frame 0, in pixels of its own grid."""

_WINDOW = range(-2, 3)
_NOISE_FLOOR = 0.002
_SHARPNESS = 8


def search_vectors(
    frame0: Frames, frame1: Frames, flow: Flow, estimates: list[Flow], neighbours: tuple[int, ...]
) -> Flow:
    """Each pixel chooses among its vector, the other estimates, rest, and its neighbours' vectors.

    Window-based flow bleeds over the edges of objects, where a vector from further off fits better.
    """
    stride = frame0.shape[1] // flow.shape[1]
    grey0, grey1 = (average_pool(frame.mean(axis=-1, keepdims=True), stride) for frame in (frame0, frame1))
    candidates = [*estimates, jnp.zeros_like(flow)]
    for distance in neighbours:
        candidates += [flow, *cross(flow, distance)]
        flow, candidates = _best_matching(grey0, grey1, jnp.stack(candidates)), []
    return flow


def _best_matching(grey0: Grey, grey1: Grey, candidates: Float[Array, "n b h_flow w_flow 2"]) -> Flow:
    """The mean of the candidates, weighted steeply by how alike the frames look along each."""

    def mismatch(flow: Flow) -> Grey:
        error = jnp.abs(warp(grey0, flow) - warp(grey1, -flow))
        for axis in (2, 1):
            error = jnp.asarray(sum(shift(error, offset, axis) for offset in _WINDOW)) / len(_WINDOW)
        return error

    errors = _NOISE_FLOOR + jax.vmap(mismatch)(candidates)
    weights = (lax.stop_gradient(errors.min(axis=0)) / errors) ** _SHARPNESS
    return (weights * candidates).sum(axis=0) / weights.sum(axis=0)
