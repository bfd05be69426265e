"""Backward warping: out(y, x) = image(y + flow_y, x + flow_x), with coordinates clamped to the image."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.channels import hold
from jaxvfi.ops.sampling import Kernel, Taps, project, sample, scatter, taps

_Planes = tuple[Array, Array]
"""The x and the y of a flow."""


def warp(
    image: Float[Array, "b H W c"], flow: Float[Array, "b h w 2"], kernel: Kernel = "linear"
) -> Float[Array, "b h w c"]:
    """Sample `image` where `flow`, which may be smaller, points. Coordinates are always float32."""
    x, y = jnp.split(flow, 2, axis=-1)
    return warp_by(image, x, y, kernel)


@partial(jax.jit, static_argnames="kernel")
def warp_by(
    image: Float[Array, "b H W c"],
    x: Float[Array, "b h w 1"],
    y: Float[Array, "b h w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """`warp`, for a flow whose planes are already apart."""
    return hold(_warp(kernel, hold(image), _coordinates(x, y)))


def warp_pair(
    first: Float[Array, "b H W c"],
    last: Float[Array, "b H W c"],
    flow: Float[Array, "b h w 4"],
    kernel: Kernel = "linear",
) -> tuple[Float[Array, "b h w c"], Float[Array, "b h w c"]]:
    """Warp each picture by its half of `flow`."""
    to_first, to_last = jnp.split(flow, 2, axis=-1)
    return warp(first, to_first, kernel), warp(last, to_last, kernel)


def warp_and_blend(
    frame0: Float[Array, "b h w c"],
    frame1: Float[Array, "b h w c"],
    flow: Float[Array, "b h w 4"],
    mask: Float[Array, "b #h #w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """Mix the warped frames, with the weight `mask` on the first."""
    # Not through `warp_pair`, which stores both warped frames.
    x0, y0, x1, y1 = jnp.split(flow, 4, axis=-1)
    warped0 = _warp(kernel, hold(frame0), _coordinates(x0, y0))
    warped1 = _warp(kernel, hold(frame1), _coordinates(x1, y1))
    return mask * warped0 + (1 - mask) * warped1


def outside(flow: Float[Array, "b h w 2"]) -> Float[Array, "b h w 1"]:
    """From 0 to 1 as `flow` points up to a pixel beyond the frame, where a warp only repeats the border."""
    _, height, width, _ = flow.shape
    x, y = _positions((flow[..., 0], flow[..., 1]))
    beyond = jnp.maximum(jnp.maximum(-x, x - (width - 1)), jnp.maximum(-y, y - (height - 1)))
    return jnp.clip(beyond, 0, 1)[..., None]


def _coordinates(x: Array, y: Array) -> _Planes:
    return x[..., 0].astype(jnp.float32), y[..., 0].astype(jnp.float32)


def _positions(flow: _Planes) -> tuple[Array, Array]:
    _, height, width = flow[0].shape
    x = jnp.arange(width, dtype=jnp.float32) + flow[0]
    y = jnp.arange(height, dtype=jnp.float32)[:, None] + flow[1]
    return x, y


def _both_taps(kernel: Kernel, image: Array, flow: _Planes) -> tuple[tuple[Taps, Taps], tuple[Taps, Taps]]:
    x, y = _positions(flow)
    return taps(kernel, x, image.shape[2]), taps(kernel, y, image.shape[1])


@partial(jax.custom_vjp, nondiff_argnums=(0,))
def _warp(kernel: Kernel, image: Array, flow: _Planes) -> Array:
    return _warp_forward(kernel, image, flow)[0]


def _warp_forward(kernel: Kernel, image: Array, flow: _Planes) -> tuple[Array, Any]:
    # Held in here, so that the flow's gradient is not.
    flow = hold(flow[0]), hold(flow[1])
    (columns, _), (rows, _) = _both_taps(kernel, image, flow)
    return sample(image, columns, rows).astype(image.dtype), (image, flow)


def _warp_backward(kernel: Kernel, inputs: Any, gradient: Array) -> tuple[Array, _Planes]:
    # Written out because XLA's CPU code for the automatic derivative is over ten times slower.
    image, flow = inputs
    (columns, column_slopes), (rows, row_slopes) = _both_taps(kernel, image, flow)
    gradient = gradient.astype(jnp.float32)
    # As one complex array, so that XLA gathers once for both.
    slopes = project(image, gradient, (column_slopes, rows), (columns, row_slopes))
    both = hold(lax.complex(*slopes))
    return scatter(image, columns, rows, gradient), (both.real, both.imag)


_warp.defvjp(_warp_forward, _warp_backward)
