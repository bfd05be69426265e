"""Host flow pushed forward to time t.

Looking flow up at the new frame's own pixels cannot find a thing that has left its outline: at that place
both frames show only its ground.
"""

from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames, Times
from jaxvfi.models.swift.cues import Plane, distance
from jaxvfi.ops import splat
from jaxvfi.ops.channels import planes
from jaxvfi.ops.stencils import neighbours, smooth
from jaxvfi.ops.warp import warp_by

Track = Float[Array, "b h w 4"]

_GROUND_DISTANCE = 5
"""In flow vectors."""
_USUAL_ERROR = 0.1
_MOST_SALIENCE = 4


class Splatted(NamedTuple):
    """What one frame's pixels bring to each place at time t."""

    velocity: Float[Array, "b h w 2"]
    salience: Plane
    signs: list[Array]


def salience(source: Frames, target: Frames, track: Track, direction: int) -> Plane:
    """How much better its own motion explains a pixel than the motion around it does.

    It stands in for depth: what moves against its surroundings, and is seen in both frames, is in front.
    Ground that gets covered is explained badly by the motion around it too, but it does not stand out.
    """
    *velocity, colour_doubt, motion_doubt = planes(track)
    x, y = (direction * _around(part) for part in velocity)
    as_ground = distance(source, warp_by(target, x, y))
    contrast = sum(jnp.abs(colour - _around(colour)) for colour in planes(source)) / 3
    without = jnp.minimum(as_ground, contrast)
    gain = jnp.log((without + _USUAL_ERROR) / (jnp.exp(colour_doubt - 3.5) + _USUAL_ERROR))
    gain = gain - 0.1 * jnp.maximum(motion_doubt, 0)
    return 0.7 * (gain + smooth(gain))


def _around(plane: Plane) -> Plane:
    """The median of the four diagonal neighbours at `_GROUND_DISTANCE`."""
    pairs = [neighbours(side, 2, _GROUND_DISTANCE) for side in neighbours(plane, 1, _GROUND_DISTANCE)]
    lows, highs = ([pick(*pair) for pair in pairs] for pick in (jnp.minimum, jnp.maximum))
    return (jnp.maximum(*lows) + jnp.minimum(*highs)) / 2


def splat_to(track: Track, salience: Plane, share: Times, elsewhere: Float[Array, "b h w 2"]) -> Splatted:
    """Move a frame's pixels by `share` of their velocity. Holes take the velocity `elsewhere`."""
    exact = splat.splat(share * track[..., :2], 0.5 + salience / (2 * _MOST_SALIENCE))
    wide = splat.dilate(exact)
    velocity, doubts = jnp.split(splat.carried(wide, track), 2, axis=-1)
    front = splat.carried(wide, salience)
    own = jnp.where(splat.landed(exact), splat.carried(exact, salience), -2)
    return Splatted(
        jnp.where(splat.landed(wide), velocity, elsewhere),
        front,
        [*jnp.split(doubts, 2, axis=-1), 2 * front, 2 * own],
    )
