"""swift's last stage, for frames small enough to afford it: a filter and a residual for every pixel."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.models.contract import Frames, Times
from jaxvfi.models.layers import Features
from jaxvfi.models.swift.cues import Plane, phases, squash
from jaxvfi.models.swift.layers import Head, Hourglass
from jaxvfi.ops.channels import join, planes
from jaxvfi.ops.stencils import cross, smooth
from jaxvfi.ops.warp import warp

# How far along its path, as a share of the whole move, a thing may be from where uniform motion puts it.
_TIMING_DOUBT = 0.15
_INNER_DEPTH = 2

_Terms = list[list[Plane]]
"""Changes that the network may make to a pixel, each as its red, green and blue."""


@struct.dataclass
class Draft:
    """The blended frame, and what it was made from."""

    frame: Frames
    mismatch: Frames
    """The warped frame 0 less the warped frame 1."""
    sources: tuple[Frames, Frames]
    flow: Float[Array, "b h w 4"]


class Refinement(nn.Module):
    width: int
    depth: int
    inner_widths: tuple[int, ...]
    alternatives: bool
    dtype: Any

    @nn.compact
    def __call__(self, draft: Draft, features: Features, t: Times) -> Frames:
        """`features` are the fine stage's."""
        frame, draft = draft.frame, lax.stop_gradient(draft)
        colours, mismatch = planes(draft.frame), planes(draft.mismatch)
        steps = [[neighbour - colour for neighbour in cross(colour)] for colour in colours]
        terms = [mismatch, *map(list, zip(*steps, strict=True))]
        details = [
            squash(x)
            for difference, around in zip(mismatch, steps, strict=True)
            for x in (30 * difference, 8 * jnp.asarray(sum(around)))
        ]
        if self.alternatives:
            alternatives, signs = _alternatives(draft, colours, mismatch)
            terms, details = terms + alternatives, details + signs
        evidence = join(*(phase for detail in details for phase in phases(detail)), features)
        widths, depths = (
            (self.width, *self.inner_widths),
            (self.depth, *[_INNER_DEPTH] * len(self.inner_widths)),
        )
        features = Hourglass(widths, depths, 1, self.dtype, name="trunk")(evidence)
        outputs = Head(len(terms) + 3, self.dtype, name="head")(features, frame.shape[1:3])
        gains, residuals = outputs[:-3], outputs[-3:]
        changes = (
            0.01 * residual + 0.2 * sum(gain * term for gain, term in zip(gains, own, strict=True))
            for residual, *own in zip(residuals, *terms, strict=True)
        )
        return frame + 4 * t * (1 - t) * join(*changes)


def _alternatives(draft: Draft, colours: list[Plane], mismatch: list[Plane]) -> tuple[_Terms, list[Plane]]:
    """Steps to a slightly later and earlier frame and to each source, and signs of whether to take them."""
    velocity = draft.flow[..., 2:] - draft.flow[..., :2]
    others = [*(warp(draft.frame, sign * _TIMING_DOUBT * velocity) for sign in (-1, 1)), *draft.sources]
    steps = [
        [(other - colour) / 2 for other, colour in zip(planes(picture), colours, strict=True)]
        for picture in others
    ]
    later, earlier, *to_sources = (jnp.asarray(sum(step)) for step in steps)
    signs = [squash(13 * step) for step in (later - earlier, *to_sources)]
    return [*steps, [smooth(part) for part in mismatch]], [*signs, 4 / 3 * jnp.asarray(sum(colours)) - 2]
