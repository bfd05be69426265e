"""swift's two main stages: choose a motion among candidates, then refine it at twice the resolution."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jax import lax

from jaxvfi.models import swift_cues as cues
from jaxvfi.models.contract import Times
from jaxvfi.models.layers import Features
from jaxvfi.models.swift_cues import PairCues, Plane, Velocity
from jaxvfi.models.swift_layers import Expand, Head, Hourglass
from jaxvfi.models.swift_render import Recipe
from jaxvfi.ops.channels import hold, join, planes
from jaxvfi.ops.motion import velocities_at
from jaxvfi.ops.resize import enlarge
from jaxvfi.ops.stencils import cross, neighbours, smooth

# The first candidates are the host flow moved to time t. An untrained model leans towards them.
_FAVOURITES = 3


@struct.dataclass
class Choice:
    """The coarse stage's result, on the host flow's grid."""

    velocity: Velocity
    preference: Plane
    """For frame 0 over frame 1, as a logit, beyond what t alone gives."""
    features: Features


def _time_plane(t: Times, like: Plane) -> Plane:
    return jnp.broadcast_to(4 * t - 2, like.shape)


class CoarseStage(nn.Module):
    widths: tuple[int, ...]
    depths: tuple[int, ...]
    reaches: tuple[int, ...]
    dtype: Any

    @nn.compact
    def __call__(self, pair: PairCues, t: Times) -> Choice:
        candidates = self._candidates(pair, t)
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
            4 * (moved0 + moved1 - 1),
            cues.squash(30 * (moved0 - moved1)),
            *cues.visibility(pair, first, t),
            _time_plane(t, first_cost),
        )
        features = Hourglass(self.widths, self.depths, 2, self.dtype, name="trunk")(evidence)
        *votes, dx, dy, step_gain, preference = Head(len(costs) + 4, self.dtype, name="head")(features, size)
        chosen = self._choose(candidates, costs, votes)
        velocity = [hold(chosen[axis] + d / 2 + step_gain * step[axis]) for axis, d in enumerate((dx, dy))]
        return Choice(velocity, 2 * preference, Expand(8, self.dtype, name="handover")(features, size))

    @nn.nowrap
    def _candidates(self, pair: PairCues, t: Times) -> list[Velocity]:
        forward, backward = (track[..., :2] for track in pair.tracks)
        from_first, from_last = velocities_at(pair.flow, t)
        mean = (1 - t) * from_first + t * from_last
        # Flow bleeds across an object's outline; the right vector is then found a little way off.
        nearby = [velocity for reach in self.reaches for velocity in cross(mean, reach)]
        fields = [mean, from_first, from_last, forward, backward, *nearby, jnp.zeros_like(mean)]
        return [planes(field) for field in fields]

    @nn.nowrap
    def _choose(self, candidates: list[Velocity], costs: list[Plane], votes: list[Plane]) -> Velocity:
        """A softmax over candidates, of the network's votes less how badly each one matches."""
        strictness = 3 * self.param("strictness", nn.initializers.ones, ())
        logits = (
            2 * vote - strictness * cues.colour_scale(smooth(cost)) + (1 if index < _FAVOURITES else -1)
            for index, (cost, vote) in enumerate(zip(costs, votes, strict=True))
        )
        weights = [hold(jnp.exp(jnp.clip(logit, -30, 30))) for logit in logits]
        scale = hold(1 / jnp.asarray(sum(weights)))
        totals = (sum(w * v[axis] for w, v in zip(weights, candidates, strict=True)) for axis in (0, 1))
        return [hold(jnp.asarray(total)) * scale for total in totals]


class FineStage(nn.Module):
    width: int
    depth: int
    avoids_overlays: bool
    dtype: Any

    @nn.compact
    def __call__(self, pair: PairCues, choice: Choice, t: Times, enlarged: bool) -> Recipe:
        """`enlarged` says that the frames are larger than `pair.fine`, with detail that it lacks."""
        velocity = [enlarge(2 * part, 2) for part in choice.velocity]
        moved = cues.meet(pair.fine, velocity, t)
        grey0, grey1 = map(cues.grey, moved)
        mean = (grey0 + grey1) / 2
        step, contrast = cues.lucas_kanade(grey0, grey1, t, pool=2)
        details = (
            cues.squash(40 * (grey0 - grey1)),
            cues.colour_scale(cues.distance(*moved)),
            cues.colour_scale(pair.fine_change),
            cues.squash(40 * (mean - smooth(mean))),
            cues.squash(30 * (pair.overlay - mean)),
        )
        x, y = lax.stop_gradient(choice.velocity)
        slopes = (neighbours(part, axis) for part in (x, y) for axis in (1, 2))
        evidence = join(
            *(phase for plane in details for phase in cues.phases(plane)),
            *(2 * part for part in step),
            *contrast,
            *(cues.squash(4 * (before - after)) for before, after in slopes),
            *cues.visibility(pair, choice.velocity, t),
            choice.preference,
            _time_plane(t, x),
            jnp.full_like(x, 1 if enlarged else -1),
            jnp.log(0.1 + (jnp.abs(x) + jnp.abs(y)) / 2),
            choice.features,
        )
        signs, covered = cues.overlays(pair, moved, velocity, t) if self.avoids_overlays else (None, None)
        features = Hourglass((self.width,), (self.depth,), 1, self.dtype, name="trunk")(evidence, signs)
        outputs = Head(10, self.dtype, name="head")(features, mean.shape[1:3])
        step_gain, dx0, dy0, dx1, dy1, preference, stillness, sharpness, *softness = outputs
        if covered is not None:
            shunning, holding = Head(2, self.dtype, name="overlays")(features, mean.shape[1:3])
            preference += (1 + 4 * shunning) * covered
            stillness += (0.5 + 4 * holding) * pair.unchanged
        vx, vy = (
            part + enlarge(change, 2) * (step_gain + 0.3) for part, change in zip(velocity, step, strict=True)
        )
        nearness = jnp.log((1 - t + 1e-4) / (t + 1e-4))
        # Every correction fades out towards the ends, so that new frames lead smoothly into the source's.
        return Recipe(
            flow=[-t * (vx + dx0), -t * (vy + dy0), (1 - t) * (vx + dx1), (1 - t) * (vy + dy1)],
            mask=nn.sigmoid(enlarge(choice.preference, 2) + 2 * preference + nearness),
            tolerance=jnp.exp(jnp.minimum(4 * stillness, 16) - 13),
            sharpness=sharpness,
            softness=[4 * t * (1 - t) * band for band in softness],
            features=features,
        )
