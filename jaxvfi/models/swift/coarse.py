"""swift's first stage: choose a motion for each pixel among candidates."""

from functools import reduce
from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jax import lax

from jaxvfi.models.contract import Candidate, Times
from jaxvfi.models.layers import Features
from jaxvfi.models.swift import cues
from jaxvfi.models.swift.cues import PairCues, Plane, Velocity
from jaxvfi.models.swift.layers import Expand, Head, Hourglass
from jaxvfi.models.swift.splatting import Splatted, splat_to
from jaxvfi.ops.channels import join, planes
from jaxvfi.ops.motion import velocities_at
from jaxvfi.ops.stencils import cross, smooth

# The first candidates are the host flow moved to time t. An untrained model leans towards them.
_FAVOURITES = 3


@struct.dataclass
class Choice:
    """The coarse stage's result, on the host flow's grid."""

    velocity: Velocity
    preference: Plane
    """For frame 0 over frame 1, as a logit, beyond what t alone gives."""
    features: Features
    candidates: tuple[Candidate, ...]


class CoarseStage(nn.Module):
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    reaches: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, pair: PairCues, t: Times) -> Choice:
        candidates, splatted = self._candidates(pair, t)
        first, size = candidates[0], pair.coarse[0].shape[1:3]
        # Standing still is the last candidate, and needs no warp.
        moved = [cues.meet(pair.coarse, velocity, t) for velocity in candidates[:-1]]
        costs = [*(cues.distance(*frames) for frames in moved), pair.coarse_change]
        first_cost, (moved0, moved1) = cues.colour_scale(costs[0]), moved[0]
        step, contrast = cues.lucas_kanade(cues.grey(moved0), cues.grey(moved1), t, pool=1)
        evidence = join(
            first_cost,
            *(2 * (cues.colour_scale(cost) - first_cost) for cost in costs[1:]),
            *(
                cues.squash(2 * (other[axis] - first[axis])) / 2
                for other in candidates[1:]
                for axis in (0, 1)
            ),
            *(2 * part for part in step),
            *contrast,
            *planes(4 * (moved0 + moved1 - 1)),
            *planes(cues.squash(30 * (moved0 - moved1))),
            *cues.visibility(pair, first, t),
            cues.time_plane(t, first_cost),
        )
        signs = join(*(sign for side in splatted for sign in side.signs)) if splatted else None
        features = Hourglass(self.widths, self.depths, 2, self.dtype, name="trunk")(evidence, signs)
        outputs = Head(len(costs) + (6 if splatted else 4), self.dtype, name="head")(features, size)
        votes, (dx, dy, step_gain, preference, *manner) = outputs[: len(costs)], outputs[len(costs) :]
        for index, side in enumerate(splatted, _FAVOURITES):
            votes[index] += 2 * jnp.maximum(side.salience - 0.5, 0)
        logits = self._logits(costs, votes)
        shares = _softmax(logits)
        chosen = (
            _decide(candidates, logits, shares, splatted, *manner)
            if splatted
            else _mixture(candidates, shares)
        )
        velocity = [chosen[axis] + d / 2 + step_gain * step[axis] for axis, d in enumerate((dx, dy))]
        options = (
            Candidate(share, (early, late, early + t * (late - early)))
            for share, (early, late) in zip(shares, [*moved, pair.coarse], strict=True)
        )
        handover = Expand(8, self.dtype, name="handover")(features, size)
        return Choice(velocity, 2 * preference, handover, tuple(options))

    @nn.nowrap
    def _candidates(self, pair: PairCues, t: Times) -> tuple[list[Velocity], list[Splatted]]:
        from_first, from_last = velocities_at(pair.flow, t)
        mean = (1 - t) * from_first + t * from_last
        splatted, each_frames = [], [track[..., :2] for track in pair.tracks]
        if pair.saliences:
            splatted = list(map(splat_to, pair.tracks, pair.saliences, (t, t - 1), (from_last, from_first)))
            each_frames = [side.velocity for side in splatted]
        # Flow bleeds across an object's outline; the right vector is then found a little way off.
        nearby = [velocity for reach in self.reaches for velocity in cross(mean, reach)]
        fields = [mean, from_first, from_last, *each_frames, *nearby, jnp.zeros_like(mean)]
        return [planes(field) for field in fields], splatted

    @nn.nowrap
    def _logits(self, costs: list[Plane], votes: list[Plane]) -> list[Plane]:
        """The network's vote for each candidate, less how badly it matches."""
        strictness = 3 * self.param("strictness", nn.initializers.ones, ())
        return [
            2 * vote - strictness * cues.colour_scale(smooth(cost)) + (1 if index < _FAVOURITES else -1)
            for index, (cost, vote) in enumerate(zip(costs, votes, strict=True))
        ]


def _decide(
    candidates: list[Velocity],
    logits: list[Plane],
    shares: list[Plane],
    splatted: list[Splatted],
    resolve: Plane,
    smoothness: Plane,
) -> Velocity:
    """One motion outright for a thing in front, and a smooth compromise where the motion is in doubt.

    The mean of two things' motions suits neither, but a hard choice among doubtful ones tears the picture.
    """
    in_front = lax.stop_gradient(
        jnp.asarray(
            sum(
                share * jnp.clip(1.5 * side.salience - 0.5, 0, 1)
                for share, side in zip(shares[_FAVOURITES:], splatted, strict=False)
            )
        )
    )
    top = lax.stop_gradient(reduce(jnp.maximum, logits))
    sharpness = 4 * nn.sigmoid(resolve - 1) + 3 * in_front
    chosen = _mixture(candidates, _softmax([sharpness * (logit - top) for logit in logits]))
    amount = nn.sigmoid(2 * smoothness - 1) * jnp.square(1 - in_front)
    return [part + amount * (smooth(smooth(part), 2) - part) for part in chosen]


def _softmax(logits: list[Plane]) -> list[Plane]:
    weights = [jnp.exp(jnp.clip(logit, -30, 30)) for logit in logits]
    scale = 1 / jnp.asarray(sum(weights))
    return [weight * scale for weight in weights]


def _mixture(candidates: list[Velocity], shares: list[Plane]) -> Velocity:
    totals = (sum(share * v[axis] for share, v in zip(shares, candidates, strict=True)) for axis in (0, 1))
    return [jnp.asarray(total) for total in totals]
