"""Giving a blended frame as much fine detail as its sources have.

Sampling between pixels, small misalignments and averaging two frames' grain all take some away. A new frame
that lacks it pulses between the source frames.
"""

import jax.numpy as jnp
from jax import lax

from jaxvfi.models.swift.cues import Plane
from jaxvfi.ops.resize import average_pool, enlarge
from jaxvfi.ops.stencils import cross, smooth

_ROUNDING = 0.8 / 255
"""The detail that rounding to 8 bits adds."""
_ENOUGH, _MOST = 0.985, 2.5
"""The share of the sources' detail below which it is restored, and the largest gain."""
_RESPONSE = 4.5
"""Adding a picture's ridges to it adds about this many times its detail."""


def _ridges(picture: Plane) -> Plane:
    """The negative Laplacian."""
    left, right, above, below = cross(picture)
    return 4 * picture - (left + right) - (above + below)


def _level(ridges: Plane, stride: int) -> Plane:
    return smooth(average_pool(jnp.abs(ridges), stride))


def detail_level(picture: Plane, stride: int) -> Plane:
    """The local mean of the absolute Laplacian, on a grid `stride` times coarser."""
    return _level(_ridges(picture), stride)


def missing_detail(picture: Plane, wanted: Plane) -> Plane:
    """What to add to reach the wanted `detail_level`. It is not learned, since losses would lower it."""
    ridges, stride = _ridges(picture), picture.shape[1] // wanted.shape[1]
    present = lax.stop_gradient(_level(ridges, stride))
    ratio = _ENOUGH * smooth(wanted) * lax.rsqrt(jnp.square(smooth(present)) + _ROUNDING**2)
    return enlarge((jnp.clip(ratio, 1, _MOST) - 1) / _RESPONSE, stride) * ridges
