"""swift's only work at full resolution: warp, blend and filter as its networks have decided."""

import jax.numpy as jnp
from flax import linen as nn
from flax import struct
from jax import lax

from jaxvfi.models.contract import Frames, Prediction, Times
from jaxvfi.models.layers import Features
from jaxvfi.models.swift.cues import PairCues, Plane, grey
from jaxvfi.models.swift.detail import missing_detail
from jaxvfi.models.swift.polish import Draft, Polish
from jaxvfi.ops.channels import hold
from jaxvfi.ops.chroma import share_colour
from jaxvfi.ops.resize import average_pool, enlarge
from jaxvfi.ops.stencils import cross, smooth
from jaxvfi.ops.warp import warp_and_blend, warp_pair

# The square of half an 8-bit level: differences below it do not tell still from moving.
_QUANTUM = 4e-6
# Captions that flicker are worse than their squared error says, so a doubt is settled in their favour.
_FAVOURED_ODDS = 50
_USUAL_SHARPNESS = 0.6
_CUBIC_SHARPNESS = 0.75
"""With this much of `_sampling_loss` put back, bilinear sampling has the taps of bicubic."""
_FURTHER_DETAIL = 0.4
"""The network may add to the restoring of detail but not withhold it, which every loss would favour."""


@struct.dataclass
class Recipe:
    """How to make the frame, on a grid that is a whole factor coarser than it."""

    flow: list[Plane]
    """x and y towards frame 0, then towards frame 1, in pixels of this grid."""
    mask: Plane
    tolerance: Plane
    """A pixel stays still where the inputs' squared difference is well below this."""
    sharpness: Plane
    """How much detail to restore, beyond the usual share."""
    softness: list[Plane]
    """How much of the finest two bands of detail to remove, where the motion is in doubt; or nothing."""
    features: Features
    """What the fine stage decided from, for the polish."""
    details: tuple[Plane, ...]
    """How much fine detail each frame has where a pixel comes from, on a grid twice as coarse."""


def render(frame0: Frames, frame1: Frames, recipe: Recipe, t: Times, pair: PairCues) -> Prediction:
    """A frame with as much fine detail as its sources."""
    parts, mask = _at_full_size(recipe, frame0)
    flow = jnp.concatenate(parts, axis=-1)
    blend = hold(warp_and_blend(frame0, frame1, flow, mask))
    still = _stillness(recipe, pair, _QUANTUM)
    frame = _held_still(share_colour(blend, pair.blockiness), frame0, frame1, t, still)

    # The rest is grey, so it may come last. The blur of sampling varies slowly enough for the coarser grid.
    brightness, factor = grey(frame), frame0.shape[1] // recipe.mask.shape[1]
    blur = _sampling_blur([factor * part for part in recipe.flow], recipe.mask)
    blur = [hold(part).repeat(factor, axis=1).repeat(factor, axis=2) for part in blur]
    sharpened = hold(brightness + _CUBIC_SHARPNESS * (1 - still) * _sampling_loss(brightness, blur))
    early, late = recipe.details
    wanted = late + lax.stop_gradient(average_pool(recipe.mask, 2)) * (early - late)
    amount = 1 + _FURTHER_DETAIL * nn.sigmoid(2 * recipe.sharpness + 1)
    detail = hold(sharpened - brightness + missing_detail(sharpened, wanted, amount))
    return Prediction(frame + detail, flow, mask, extras={"still": still, "detail": detail})


def render_softly(
    frame0: Frames,
    frame1: Frames,
    recipe: Recipe,
    t: Times,
    pair: PairCues,
    polish: Polish | None,
    favours_still: bool,
) -> Prediction:
    """A frame with the least squared error. `favours_still` raises the odds that an unchanged pixel stays."""
    factor = frame0.shape[1] // recipe.mask.shape[1]
    parts, mask = _at_full_size(recipe, frame0)
    flow = jnp.concatenate(parts, axis=-1)
    if polish:
        warped0, warped1 = warp_pair(frame0, frame1, flow, "cubic")
        blend = hold(warped1 + mask * (warped0 - warped1))
    else:
        blend = hold(warp_and_blend(frame0, frame1, flow, mask))

    brightness = grey(blend)
    sharpness = recipe.sharpness + (0 if polish else _USUAL_SHARPNESS)
    sharpening = enlarge(sharpness, factor) * _sampling_loss(brightness, _sampling_blur(parts, mask))
    softening = enlarge(_softening(average_pool(brightness, factor), recipe.softness), factor)
    detail = hold(sharpening + softening)
    if polish:
        draft = Draft(blend + detail, warped0 - warped1, (frame0, frame1), flow)
        moving = share_colour(polish(draft, recipe.features, t), pair.blockiness)
    else:
        # The detail is grey, so it may come last, which saves a pass over the frame.
        moving = share_colour(blend, pair.blockiness) + detail

    doubt = jnp.where(favours_still & (pair.change == 0), _QUANTUM / _FAVOURED_ODDS, _QUANTUM)
    still = _stillness(recipe, pair, doubt)
    extras = {"still": still, "sharpness": sharpness, "softness": recipe.softness[0]}
    return Prediction(_held_still(moving, frame0, frame1, t, still), flow, mask, extras=extras)


def _at_full_size(recipe: Recipe, like: Frames) -> tuple[list[Plane], Plane]:
    """The flow and the mask."""
    factor = like.shape[1] // recipe.mask.shape[1]
    return [enlarge(factor * part, factor) for part in recipe.flow], hold(enlarge(recipe.mask, factor))


def _stillness(recipe: Recipe, pair: PairCues, doubt: Plane | float) -> Plane:
    """The network decides, from a pixel's surroundings, how much it may change and still count as still."""
    tolerance = enlarge(recipe.tolerance, pair.change.shape[1] // recipe.tolerance.shape[1])
    return hold(tolerance / (tolerance + jnp.square(pair.change) + doubt))


def _held_still(moving: Frames, frame0: Frames, frame1: Frames, t: Times, still: Plane) -> Frames:
    return hold(moving + still * (frame0 + t * (frame1 - frame0) - moving))


def _sampling_blur(flow: list[Plane], mask: Plane) -> list[Plane]:
    """Along x and y. Bilinear sampling a fraction f of the way between pixels has the variance f·(1 - f)."""
    flow, mask = lax.stop_gradient((flow, mask))
    variances = [(part - jnp.floor(part)) * (1 - part + jnp.floor(part)) for part in flow]
    return [mask * variances[axis] + (1 - mask) * variances[2 + axis] for axis in (0, 1)]


def _sampling_loss(picture: Plane, blur: list[Plane]) -> Plane:
    """The detail that such a blur took away, at a fraction of the cost of sampling bicubically."""
    left, right, above, below = cross(picture)
    return blur[0] * (2 * picture - (left + right)) + blur[1] * (2 * picture - (above + below))


def _softening(picture: Plane, amounts: list[Plane]) -> Plane:
    soft = smooth(picture)
    return amounts[0] * (soft - picture) + amounts[1] * (smooth(soft, 2) - soft)
