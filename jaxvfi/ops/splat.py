"""Forward warping with an order of depth: a z-buffer."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float, Int

from jaxvfi.ops.sampling import gather
from jaxvfi.ops.stencils import neighbours

Buffer = Int[Array, "b h w 1"]
"""For each pixel, the source pixel that lands on it in front, or -1. A nearer source is a larger number."""


def splat(flow: Float[Array, "b h w 2"], nearness: Float[Array, "b h w 1"]) -> Buffer:
    """Move each pixel to the one nearest to where `flow` points. `nearness` is from 0 to 1."""
    batch, height, width, _ = flow.shape
    rows, columns = jnp.indices((height, width))
    x, y = (own + jnp.round(flow[..., axis]).astype(jnp.int32) for axis, own in enumerate((columns, rows)))
    places = jnp.where((x >= 0) & (x < width) & (y >= 0) & (y < height), y * width + x, height * width)
    bits = _index_bits(flow)
    levels = (jnp.clip(nearness[..., 0], 0, 1) * (2 ** min(31 - bits, 16) - 1)).astype(jnp.int32)
    entries = levels << bits | rows * width + columns

    def fill(places: Array, entries: Array) -> Array:
        return jnp.full(height * width, -1).at[places].max(entries, mode="drop", wrap_negative_indices=False)

    return jax.vmap(fill)(places.reshape(batch, -1), entries.reshape(batch, -1)).reshape(nearness.shape)


def dilate(buffer: Buffer) -> Buffer:
    """Each source also lands on the eight pixels around its own, which closes cracks."""
    for axis in (1, 2):
        buffer = jnp.maximum(buffer, jnp.maximum(*neighbours(buffer, axis)))
    return buffer


def landed(buffer: Buffer) -> Bool[Array, "b h w 1"]:
    return buffer >= 0


def carried(buffer: Buffer, image: Float[Array, "b h w c"]) -> Float[Array, "b h w c"]:
    """The values that the sources in front have in `image`; 0 where none has landed."""
    sources = jnp.maximum(buffer[..., 0], 0) & (1 << _index_bits(image)) - 1
    return jnp.where(landed(buffer), gather(image, sources), 0)


def _index_bits(image: Array) -> int:
    return (image.shape[1] * image.shape[2] - 1).bit_length()
