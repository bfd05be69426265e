"""swift's last stage, for frames small enough to afford it: a filter and a residual for every pixel."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jax import lax

from jaxvfi.models.contract import Frames, Times
from jaxvfi.models.layers import Features
from jaxvfi.models.swift_cues import phases, squash
from jaxvfi.models.swift_layers import Head, Hourglass
from jaxvfi.ops.channels import hold, join, planes
from jaxvfi.ops.stencils import cross


class Polish(nn.Module):
    width: int
    depth: int
    dtype: Any

    @nn.compact
    def __call__(self, frame: Frames, mismatch: Frames, features: Features, t: Times) -> Frames:
        """`mismatch` is the warped frame 0 less the warped frame 1, and `features` are the fine stage's."""
        # For each colour: the mismatch, then the step to each of the four neighbours.
        terms = [
            [difference, *(hold(neighbour - colour) for neighbour in cross(colour))]
            for colour, difference in zip(*map(planes, lax.stop_gradient((frame, mismatch))), strict=True)
        ]
        details = [
            squash(x) for difference, *steps in terms for x in (30 * difference, 8 * jnp.asarray(sum(steps)))
        ]
        evidence = join(*(phase for detail in details for phase in phases(detail)), features)
        features = Hourglass((self.width,), (self.depth,), 1, self.dtype, name="trunk")(evidence)
        outputs = Head(8, self.dtype, name="head")(features, frame.shape[1:3])
        gains, residuals = outputs[:5], outputs[5:]
        changes = (
            0.01 * residual + 0.2 * sum(gain * term for gain, term in zip(gains, own, strict=True))
            for residual, own in zip(residuals, terms, strict=True)
        )
        return frame + 4 * t * (1 - t) * join(*changes)
