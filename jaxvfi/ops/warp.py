"""Backward warping: out(y, x) = image(y + flow_y, x + flow_x), with coordinates clamped to the image."""

import jax.numpy as jnp
from jaxtyping import Array, Float

from jaxvfi.ops.sampling import Kernel, positions, sample


def warp(
    image: Float[Array, "b H W c"], flow: Float[Array, "b h w 2"], kernel: Kernel = "linear"
) -> Float[Array, "b h w c"]:
    """Sample `image` where `flow`, which may be smaller, points. Coordinates are always float32."""
    x, y = jnp.split(flow, 2, axis=-1)
    return warp_by(image, x, y, kernel)


def warp_by(
    image: Float[Array, "b H W c"],
    x: Float[Array, "b h w 1"],
    y: Float[Array, "b h w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """`warp`, for a flow whose planes are already apart."""
    return sample(kernel, image, x[..., 0].astype(jnp.float32), y[..., 0].astype(jnp.float32))


def warp_pair(
    first: Float[Array, "b H W c"],
    last: Float[Array, "b H W c"],
    flow: Float[Array, "b h w 4"],
    kernel: Kernel = "linear",
) -> tuple[Float[Array, "b h w c"], Float[Array, "b h w c"]]:
    """Warp each picture by its half of `flow`."""
    x0, y0, x1, y1 = jnp.split(flow, 4, axis=-1)
    return warp_by(first, x0, y0, kernel), warp_by(last, x1, y1, kernel)


def warp_and_blend(
    frame0: Float[Array, "b h w c"],
    frame1: Float[Array, "b h w c"],
    flow: Float[Array, "b h w 4"],
    mask: Float[Array, "b #h #w 1"],
    kernel: Kernel = "linear",
) -> Float[Array, "b h w c"]:
    """Mix the warped frames, with the weight `mask` on the first."""
    warped0, warped1 = warp_pair(frame0, frame1, flow, kernel)
    return mask * warped0 + (1 - mask) * warped1


def outside(flow: Float[Array, "b h w 2"]) -> Float[Array, "b h w 1"]:
    """From 0 to 1 as `flow` points up to a pixel beyond the frame, where a warp only repeats the border."""
    _, height, width, _ = flow.shape
    x, y = positions(flow[..., 0], flow[..., 1])
    beyond = jnp.maximum(jnp.maximum(-x, x - (width - 1)), jnp.maximum(-y, y - (height - 1)))
    return jnp.clip(beyond, 0, 1)[..., None]
