"""swift's second stage: refine the motion at twice the resolution, and decide how to render."""

from typing import Any

import jax.numpy as jnp
from flax import linen as nn
from jax import lax

from jaxvfi.models.contract import Times
from jaxvfi.models.swift import cues
from jaxvfi.models.swift.coarse import Choice
from jaxvfi.models.swift.cues import PairCues
from jaxvfi.models.swift.layers import Head, Hourglass
from jaxvfi.models.swift.render import Recipe
from jaxvfi.ops.channels import join
from jaxvfi.ops.resize import enlarge
from jaxvfi.ops.stencils import neighbours, smooth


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
            cues.time_plane(t, x),
            jnp.full_like(x, 1 if enlarged else -1),
            jnp.log(0.1 + (jnp.abs(x) + jnp.abs(y)) / 2),
            choice.features,
        )
        signs, covered = cues.overlays(pair, moved, velocity, t) if self.avoids_overlays else (None, None)
        features = Hourglass((self.width,), (self.depth,), 1, self.dtype, name="trunk")(evidence, signs)
        outputs = Head(7 if pair.details else 10, self.dtype, name="head")(features, mean.shape[1:3])
        step_gain, dx0, dy0, dx1, dy1, preference, stillness, *filters = outputs
        if pair.details:  # Or it learns to keep grain by a chequer of both frames, which shows as a grid.
            preference = smooth(preference)
        if covered is not None:
            shunning, holding = Head(2, self.dtype, name="overlays")(features, mean.shape[1:3])
            preference += (1 + 4 * shunning) * covered
            stillness += (0.5 + 4 * holding) * pair.unchanged
        vx, vy = (
            part + enlarge(change, 2) * (step_gain + 0.3) for part, change in zip(velocity, step, strict=True)
        )
        nearness = jnp.log((1 - t + 1e-4) / (t + 1e-4))
        if pair.saliences:  # A warp only smears the border, so a frame that lacks the place has no say.
            beyond = [cues.beyond(vx, vy, share) for share in (-t, 1 - t)]
            preference += 4 * (beyond[1] - beyond[0])
        # Every correction fades out towards the ends, so that new frames lead smoothly into the source's.
        return Recipe(
            flow=[-t * (vx + dx0), -t * (vy + dy0), (1 - t) * (vx + dx1), (1 - t) * (vy + dy1)],
            mask=nn.sigmoid(enlarge(choice.preference, 2) + 2 * preference + nearness),
            tolerance=jnp.exp(jnp.minimum(4 * stillness, 16) - 13),
            filters=filters,
            features=features,
            details=pair.details and cues.meet(pair.details, choice.velocity, t),
        )
