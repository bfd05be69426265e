"""What swift's networks are shown instead of raw frames: evidence of how well a motion explains them.

Each cue is scaled to about unit size. A plane is an array of one channel; a velocity is the x and y planes
of the whole move from frame 0 to frame 1, in pixels of its own grid.
"""

import jax.numpy as jnp
from flax import struct
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames, Times
from jaxvfi.ops.channels import channel_sum, join
from jaxvfi.ops.chroma import blockiness
from jaxvfi.ops.resize import average_pool
from jaxvfi.ops.stencils import cross, smooth
from jaxvfi.ops.warp import outside, warp, warp_by

Plane = Float[Array, "b _h _w 1"]
"""On any of swift's grids."""
Picture = Float[Array, "b _h _w 3"]
Velocity = list[Plane]

# A change of two 8-bit levels, squared.
_SLIGHT_CHANGE = 6e-5


@struct.dataclass
class PairCues:
    """Everything that does not depend on t. Each field holds frame 0's, then frame 1's."""

    fine: tuple[Picture, Picture]
    """The frames at twice the resolution of the host flow."""
    coarse: tuple[Frames, Frames]
    """The frames at the resolution of the host flow."""
    tracks: tuple[Float[Array, "b h w 4"], Float[Array, "b h w 4"]]
    """At each coarse pixel: its velocity, then how badly that matches in colour and in the other flow."""
    blockiness: Float[Array, "b 1 1 1"]
    """Of the frames' colour."""
    change: Plane
    """How far apart the frames are, at full size."""
    fine_change: Plane
    coarse_change: Plane
    unchanged: Plane
    """The share of the pixels in each fine cell that are the same in both frames."""
    overlay: Plane
    """The mean of the fine frames, in grey."""
    saliences: tuple[Plane, ...] = ()
    """For a model that splats: which coarse pixels are in front."""
    details: tuple[Plane, ...] = ()
    """For a model that keeps detail: how much the frames have at each coarse pixel."""

    @property
    def flow(self) -> Float[Array, "b h w 4"]:
        """The host flow, in coarse pixels."""
        return jnp.concatenate([self.tracks[0][..., :2], -self.tracks[1][..., :2]], axis=-1)


def pair_cues(frame0: Frames, frame1: Frames, flow: Float[Array, "b h_flow w_flow 4"]) -> PairCues:
    stride = frame0.shape[1] // flow.shape[1]
    fine0, fine1 = (average_pool(frame, stride // 2) for frame in (frame0, frame1))
    coarse0, coarse1 = average_pool(fine0, 2), average_pool(fine1, 2)
    forward, backward = jnp.split(flow / stride, 2, axis=-1)

    def doubts(source: Frames, there: Array, target: Frames, back: Array) -> list[Plane]:
        colour, returned = jnp.split(warp(join(target, back), there), [3], axis=-1)
        return [colour_scale(distance(source, colour)), motion_scale(distance(there, -returned))]

    tracks = (
        join(forward, *doubts(coarse0, forward, coarse1, backward)),
        join(-backward, *doubts(coarse1, backward, coarse0, forward)),
    )
    change = distance(frame0, frame1)
    return PairCues(
        fine=(fine0, fine1),
        coarse=(coarse0, coarse1),
        tracks=tracks,
        blockiness=blockiness(frame0, frame1),
        change=change,
        fine_change=distance(fine0, fine1),
        coarse_change=distance(coarse0, coarse1),
        unchanged=average_pool(_SLIGHT_CHANGE / (_SLIGHT_CHANGE + change * change), stride // 2),
        overlay=grey(fine0 + fine1) / 2,
    )


def distance(first: Float[Array, "b h w c"], last: Float[Array, "b h w c"]) -> Plane:
    return channel_sum(jnp.abs(first - last)) / first.shape[-1]


def phases(plane: Plane) -> list[Plane]:
    """The four pixels of each 2x2 cell."""
    return [plane[:, row::2, column::2] for row in (0, 1) for column in (0, 1)]


def time_plane(t: Times, like: Plane) -> Plane:
    return jnp.broadcast_to(4 * t - 2, like.shape)


def grey(frame: Frames) -> Plane:
    return channel_sum(frame) / 3


def colour_scale(difference: Plane) -> Plane:
    return jnp.log(difference + 0.004) + 3.5


def motion_scale(difference: Plane) -> Plane:
    return jnp.log(difference + 0.2)


def squash(value: Array) -> Array:
    """Linear near zero, and like a square root far from it."""
    return value * lax.rsqrt(1 + jnp.abs(value))


def meet(pictures: tuple[Array, ...], velocity: Velocity, t: Times) -> tuple[Array, Array]:
    """Both pictures moved to time t. They are evidence, so no gradient flows back to the velocity."""
    x, y = lax.stop_gradient(velocity)
    return warp_by(pictures[0], -t * x, -t * y), warp_by(pictures[1], (1 - t) * x, (1 - t) * y)


def visibility(pair: PairCues, velocity: Velocity, t: Times) -> list[Array]:
    """Signs that one frame does not show a pixel: its source has moved otherwise, or lies outside."""
    vectors = lax.stop_gradient(jnp.concatenate(velocity, axis=-1))
    cues = []
    for track, share in zip(meet(pair.tracks, velocity, t), (-t, 1 - t), strict=True):
        own_velocity, doubts = jnp.split(track, 2, axis=-1)
        cues += [
            *jnp.split(doubts, 2, axis=-1),
            motion_scale(distance(own_velocity, vectors)),
            outside(share * vectors),
        ]
    return cues


def beyond(x: Plane, y: Plane, share: Times) -> Plane:
    """1 where that share of a velocity leads out of the frame."""
    return outside(share * lax.stop_gradient(jnp.concatenate([x, y], axis=-1)))


def overlays(
    pair: PairCues, moved: tuple[Picture, Picture], velocity: Velocity, t: Times
) -> tuple[Float[Array, "b h w 6"], Plane]:
    """Signs of still things before a moving ground, and how much more they cover frame 1's source than 0's.

    The signs, on the coarse grid, are unchanged pixels that the motion would alter, and unchanged sources.
    """
    altered = pair.unchanged * squash(10 * distance(pair.fine[0] + pair.fine[1], moved[0] + moved[1]))
    sources = meet((pair.unchanged, pair.unchanged), velocity, t)
    signs = join(*phases(4 * altered), *(3 * average_pool(source, 2) for source in sources))
    return signs, sources[1] - sources[0]


def lucas_kanade(first: Plane, last: Plane, t: Times, pool: int) -> tuple[Velocity, list[Plane]]:
    """The change of velocity that best aligns two moved frames, and the contrast that it rests on.

    The results are on a grid `pool` times coarser than the inputs, in the inputs' pixels.
    """
    left, right, above, below = cross(t * first + (1 - t) * last)
    dx, dy, error = (right - left) / 2, (below - above) / 2, first - last
    products = (dx * dx, dx * dy, dy * dy, dx * error, dy * error)
    xx, xy, yy, xe, ye = (smooth(average_pool(product, pool)) for product in products)
    # The damping keeps the step small where the picture is flat.
    xx, yy = xx + 1e-4, yy + 1e-4
    solutions = (yy * xe - xy * ye, xx * ye - xy * xe)
    step = [jnp.clip(solution / (xx * yy - xy * xy), -2, 2) for solution in solutions]
    return step, [0.5 * jnp.log(energy) + 3.5 for energy in (xx, yy)]
