"""Canny's edge detector with soft decisions, so that gradients pass through it."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float

from jaxvfi.ops.channels import channel_sum
from jaxvfi.ops.stencils import repeat_edges

Plane = Float[Array, "b h w"]

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)
_TAN_22_5 = np.sqrt(2) - 1
# Decides between the two equal sides of a step as OpenCV does, whatever the rounding.
_TIE = 1e-2
_STEPS_PER_CHECK = 16


def canny(
    image: Float[Array, "b h w c"],
    low: float = 50.0,
    high: float = 100.0,
    *,
    sigma: float = 1.0,
    softness: float = 4.0,
    link_steps: int = 256,
) -> Float[Array, "b h w 1"]:
    """Edge strength in [0, 1] of RGB or grey images in [0, 1]. It is over 0.5 on Canny's edges.

    The thresholds and `softness` are in the units of `cv2.Canny(..., L2gradient=True)`: the length of the
    Sobel gradient on a 0-255 scale. Weak edges are followed up to `link_steps` pixels from strong ones.
    """
    image = image.astype(jnp.float32)
    grey = 255 * (channel_sum(image * _LUMA) if image.shape[-1] == 3 else image)[..., 0]
    dx, dy = _sobel(_blur(grey, sigma))
    # The square root has no derivative at 0, which is every pixel of a flat region.
    magnitude = jnp.sqrt(dx * dx + dy * dy + 1e-4)
    ridge = _lead_over_neighbours(magnitude, dx, dy)
    linked = _link((ridge > 0) & (magnitude > low), magnitude > high, link_steps)
    margin = jnp.minimum(ridge, magnitude - jnp.where(linked, low, high))
    return jax.nn.sigmoid(margin / softness)[..., None]


def _filter(plane: Plane, taps: np.ndarray, axis: int) -> Plane:
    padded, size = repeat_edges(plane, len(taps) // 2, axis), plane.shape[axis]
    parts = [
        float(tap) * lax.slice_in_dim(padded, i, i + size, axis=axis) for i, tap in enumerate(taps) if tap
    ]
    return sum(parts[1:], parts[0])


def _blur(plane: Plane, sigma: float) -> Plane:
    if not sigma:
        return plane
    radius = int(np.ceil(2 * sigma))
    taps = np.exp(-0.5 * (np.arange(-radius, radius + 1) / sigma) ** 2)
    return _filter(_filter(plane, taps / taps.sum(), 1), taps / taps.sum(), 2)


def _sobel(plane: Plane) -> tuple[Plane, Plane]:
    smooth, slope = np.array([1, 2, 1]), np.array([-1, 0, 1])
    return _filter(_filter(plane, smooth, 1), slope, 2), _filter(_filter(plane, slope, 1), smooth, 2)


def _lead_over_neighbours(magnitude: Plane, dx: Plane, dy: Plane) -> Plane:
    """Thinning: how far a pixel stands above both neighbours along its gradient, rounded to 45 degrees."""
    _, height, width = magnitude.shape
    padded = jnp.pad(magnitude, ((0, 0), (1, 1), (1, 1)))
    across, down = abs(dy) <= _TAN_22_5 * abs(dx), abs(dx) < _TAN_22_5 * abs(dy)

    def shifted(y: int, x: int) -> Plane:
        return padded[:, 1 + y : 1 + y + height, 1 + x : 1 + x + width]

    def neighbour(side: int) -> Plane:
        diagonal = jnp.where(dx * dy > 0, shifted(side, side), shifted(side, -side))
        return jnp.where(across, shifted(0, side), jnp.where(down, shifted(side, 0), diagonal))

    return magnitude - jnp.maximum(neighbour(-1) + _TIE, neighbour(1) - _TIE)


def _link(weak: Bool[Array, "b h w"], strong: Bool[Array, "b h w"], steps: int) -> Bool[Array, "b h w"]:
    """Hysteresis: the pixels that touch a chain of weak edges with a strong one in it."""

    def spread(_: Array, linked: Array) -> Array:
        padded = jnp.pad(linked & weak, ((0, 0), (1, 1), (1, 1)))
        rows = padded[:, :-2] | padded[:, 1:-1] | padded[:, 2:]
        return rows[:, :, :-2] | rows[:, :, 1:-1] | rows[:, :, 2:]

    # Devices simulated on one CPU never stop early: agreeing in a loop can cross their other exchanges.
    may_stop = lax.platform_dependent(
        cpu=lambda: len(weak) == 1 or jax.device_count() == 1, default=lambda: True
    )

    def spread_further(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        left, linked = carry
        further = lax.fori_loop(0, _STEPS_PER_CHECK, spread, linked)
        return jnp.where(may_stop & (further == linked).all(), 0, left - _STEPS_PER_CHECK), further

    return lax.while_loop(lambda carry: carry[0] > 0, spread_further, (jnp.int32(steps), strong))[1]
