"""From the flow between two frames to the flow at a time between them, assuming uniform motion."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.ops.warp import warp


def velocities_at(
    pair_flow: Float[Array, "b h w 4"], t: Float[Array, "b 1 1 1"], steps: int = 2
) -> tuple[Float[Array, "b h w 2"], Float[Array, "b h w 2"]]:
    """The whole move from frame 0 to frame 1 of what each pixel shows at time t, by each direction's flow.

    A flow is stored at its own frame, so v(x) = flow(x - t·v(x)) is solved by fixed-point steps.
    """
    forward, backward = pair_flow[..., :2], -pair_flow[..., 2:]
    from_first, from_last = forward, backward
    for _ in range(steps):
        from_first = warp(forward, -t * from_first)
        from_last = warp(backward, (1 - t) * from_last)
    return from_first, from_last


def flow_to_frames(velocity: Float[Array, "b h w 2"], t: Float[Array, "b 1 1 1"]) -> Float[Array, "b h w 4"]:
    """The flows from time t to frame 0 and to frame 1."""
    return jnp.concatenate([-t * velocity, (1 - t) * velocity], axis=-1)


def flow_at(pair_flow: Float[Array, "b h w 4"], t: Float[Array, "b 1 1 1"]) -> Float[Array, "b h w 4"]:
    """The flows from time t to both frames, trusting the nearer frame's estimate more."""
    from_first, from_last = velocities_at(pair_flow, t)
    return flow_to_frames((1 - t) * from_first + t * from_last, t)
