"""swift's only work at full resolution: warp, blend and filter as its networks have decided."""

import jax.numpy as jnp
from flax import struct
from jax import lax

from jaxvfi.models.contract import Frames, Prediction, Times
from jaxvfi.models.layers import Features
from jaxvfi.models.swift.cues import PairCues, Plane, grey
from jaxvfi.models.swift.detail import missing_detail
from jaxvfi.models.swift.refinement import Draft, Refinement
from jaxvfi.ops.chroma import share_colour
from jaxvfi.ops.resize import average_pool, enlarge
from jaxvfi.ops.sampling import Kernel
from jaxvfi.ops.stencils import neighbours, smooth
from jaxvfi.ops.warp import warp_by

# The square of half an 8-bit level: differences below it do not tell still from moving.
_QUANTUM = 4e-6
# Captions that flicker are worse than their squared error says, so a doubt is settled in their favour.
_FAVOURED_ODDS = 50
_USUAL_SHARPNESS = 0.6
_CUBIC_SHARPNESS = 0.75
"""With this much of `_sampling_loss` put back, bilinear sampling has the taps of bicubic."""


@struct.dataclass
class Recipe:
    """How to make the frame, on a grid that is a whole factor coarser than it."""

    flow: list[Plane]
    """x and y towards frame 0, then towards frame 1, in pixels of this grid."""
    mask: Plane
    tolerance: Plane
    """A pixel stays still where the inputs' squared difference is well below this."""
    filters: list[Plane]
    """For `render_softly`: how much more to sharpen, and how much of the two finest bands to remove."""
    features: Features
    """What the fine stage decided from, for the refinement."""
    details: tuple[Plane, ...]
    """For `render`: how much fine detail each frame has at a pixel's source, on a grid twice as coarse."""


def render(frame0: Frames, frame1: Frames, recipe: Recipe, t: Times, pair: PairCues) -> Prediction:
    """A frame with as much fine detail as its sources."""
    parts, mask = _at_full_size(recipe, frame0)
    flow = jnp.concatenate(parts, axis=-1)
    blend = _blend(_warped(frame0, frame1, parts), mask)
    still = _stillness(recipe, pair, _QUANTUM)
    frame = _held_still(share_colour(blend, pair.blockiness), frame0, frame1, t, still)

    # The rest is grey, so it may come last.
    brightness = grey(frame)
    sharpened = brightness + _CUBIC_SHARPNESS * (1 - still) * _sampling_loss(brightness, parts, mask)
    early, late = recipe.details
    wanted = late + lax.stop_gradient(average_pool(recipe.mask, 2)) * (early - late)
    detail = sharpened - brightness + missing_detail(sharpened, wanted)
    return Prediction(frame + detail, flow, mask, extras={"still": still, "detail": detail})


def render_softly(
    frame0: Frames,
    frame1: Frames,
    recipe: Recipe,
    t: Times,
    pair: PairCues,
    refinement: Refinement | None,
    favours_still: bool,
) -> Prediction:
    """A frame with the least squared error. `favours_still` raises the odds that an unchanged pixel stays."""
    factor = frame0.shape[1] // recipe.mask.shape[1]
    parts, mask = _at_full_size(recipe, frame0)
    flow = jnp.concatenate(parts, axis=-1)
    warped = _warped(frame0, frame1, parts, "cubic" if refinement else "linear")
    blend = _blend(warped, mask)

    brightness = grey(blend)
    sharpness = recipe.filters[0] + (0 if refinement else _USUAL_SHARPNESS)
    softness = [4 * t * (1 - t) * band for band in recipe.filters[1:]]
    sharpening = enlarge(sharpness, factor) * _sampling_loss(brightness, parts, mask)
    softening = enlarge(_softening(average_pool(brightness, factor), softness), factor)
    detail = sharpening + softening
    if refinement:
        draft = Draft(blend + detail, warped[0] - warped[1], (frame0, frame1), flow)
        moving = share_colour(refinement(draft, recipe.features, t), pair.blockiness)
    else:
        # The detail is grey, so it may come last.
        moving = share_colour(blend, pair.blockiness) + detail

    doubt = jnp.where(favours_still & (pair.change == 0), _QUANTUM / _FAVOURED_ODDS, _QUANTUM)
    still = _stillness(recipe, pair, doubt)
    extras = {"still": still, "sharpness": sharpness, "softness": softness[0]}
    return Prediction(_held_still(moving, frame0, frame1, t, still), flow, mask, extras=extras)


def _at_full_size(recipe: Recipe, like: Frames) -> tuple[list[Plane], Plane]:
    """The flow and the mask."""
    factor = like.shape[1] // recipe.mask.shape[1]
    return [enlarge(factor * part, factor) for part in recipe.flow], enlarge(recipe.mask, factor)


def _warped(frame0: Frames, frame1: Frames, flow: list[Plane], kernel: Kernel = "linear") -> list[Frames]:
    x0, y0, x1, y1 = flow
    return [warp_by(frame0, x0, y0, kernel), warp_by(frame1, x1, y1, kernel)]


def _blend(warped: list[Frames], mask: Plane) -> Frames:
    return mask * warped[0] + (1 - mask) * warped[1]


def _stillness(recipe: Recipe, pair: PairCues, doubt: Plane | float) -> Plane:
    """The network decides, from a pixel's surroundings, how much it may change and still count as still."""
    tolerance = enlarge(recipe.tolerance, pair.change.shape[1] // recipe.tolerance.shape[1])
    return tolerance / (tolerance + jnp.square(pair.change) + doubt)


def _held_still(moving: Frames, frame0: Frames, frame1: Frames, t: Times, still: Plane) -> Frames:
    return moving + still * (frame0 + t * (frame1 - frame0) - moving)


def _sampling_loss(picture: Plane, flow: list[Plane], mask: Plane) -> Plane:
    """The detail that bilinear sampling took away, at a fraction of the cost of sampling bicubically.

    A sample a fraction f of the way between two pixels is blurred with the variance f·(1 - f).
    """
    flow, mask = lax.stop_gradient((flow, mask))
    variances = [(part - jnp.floor(part)) * (1 - part + jnp.floor(part)) for part in flow]

    def along(axis: int, first: Plane, last: Plane) -> Plane:
        before, after = neighbours(picture, axis)
        return (mask * first + (1 - mask) * last) * (2 * picture - (before + after))

    return along(2, *variances[::2]) + along(1, *variances[1::2])


def _softening(picture: Plane, amounts: list[Plane]) -> Plane:
    soft = smooth(picture)
    return amounts[0] * (soft - picture) + amounts[1] * (smooth(soft, 2) - soft)
