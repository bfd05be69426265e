"""Backward warping: out(y, x) = image(y + flow_y, x + flow_x), with coordinates clamped to the image."""

from functools import partial

import jax
import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.ops.channels import hold
from jaxvfi.ops.sampling import Kernel, positions, sample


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
    return hold(sample(kernel, hold(image), *_coordinates(x, y)))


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
    warped0 = sample(kernel, hold(frame0), *_coordinates(x0, y0))
    warped1 = sample(kernel, hold(frame1), *_coordinates(x1, y1))
    return mask * warped0 + (1 - mask) * warped1


def outside(flow: Float[Array, "b h w 2"]) -> Float[Array, "b h w 1"]:
    """From 0 to 1 as `flow` points up to a pixel beyond the frame, where a warp only repeats the border."""
    _, height, width, _ = flow.shape
    x, y = positions(flow[..., 0], flow[..., 1])
    beyond = jnp.maximum(jnp.maximum(-x, x - (width - 1)), jnp.maximum(-y, y - (height - 1)))
    return jnp.clip(beyond, 0, 1)[..., None]


def _coordinates(x: Array, y: Array) -> tuple[Array, Array]:
    return x[..., 0].astype(jnp.float32), y[..., 0].astype(jnp.float32)
