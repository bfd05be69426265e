"""Colour at half resolution, as 4:2:0 video has it.

Decoders commonly repeat each colour sample over a cell of 2x2 pixels. A warp moves those cells off their
grid, which leaves steps of colour inside the new frame's cells that no frame of the source has.
"""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from jaxvfi.ops.resize import average_pool

Frames = Float[Array, "b h w 3"]

_SAMPLED_ROWS = 32


def blockiness(frame0: Frames, frame1: Frames) -> Float[Array, "b 1 1 1"]:
    """1 if only brightness changes inside cells; 0 if colour does, along either axis, as between them."""
    batch, height, width, _ = frame0.shape
    if min(height, width) < 4:
        return jnp.zeros((batch, 1, 1, 1))
    step = 2 * max(2, height // (2 * _SAMPLED_ROWS))
    rows = [
        jnp.concatenate([frame[:, row : height - 2 + row : step] for frame in (frame0, frame1)], axis=1)
        for row in range(3)
    ]
    columns = [rows[0][:, :, column : width - 2 + column : 2] for column in range(3)]

    def changes(first: Array, last: Array) -> Array:
        red, green, blue = jnp.unstack(first - last, axis=-1)
        in_colour = jnp.square(red - green) + jnp.square(blue - green)
        in_brightness = jnp.square(_luma(first - last)[..., 0])
        return jnp.stack([change.mean(axis=(1, 2)) + 1e-12 for change in (in_colour, in_brightness)])

    down, across = (changes(*lines[:2]) / changes(*lines[1:]) for lines in (rows, columns))
    colour, brightness = lax.stop_gradient(jnp.maximum(down, across)).reshape(2, -1, 1, 1, 1)
    # Rounding to 8 bits keeps the first ratio well above 0 in frames of little colour. Where brightness keeps
    # to the cells too, the picture is a drawing or an enlargement, and says nothing about its colour.
    return jnp.clip(3 * (0.85 - colour), 0, 1) * jnp.clip(4 * brightness - 1, 0, 1)


def share_colour(frame: Frames, amount: Float[Array, "b 1 1 1"]) -> Frames:
    """At an `amount` of 1, each cell has one colour, and each pixel keeps its brightness."""
    cells = average_pool(frame, 2)
    tint = (cells - _luma(cells)).repeat(2, axis=1).repeat(2, axis=2)
    return frame + amount * (tint + _luma(frame) - frame)


def _luma(frame: Frames) -> Float[Array, "b h w 1"]:
    """Between the weights of BT.601 and BT.709, since RGB does not tell which were used."""
    red, green, blue = jnp.split(frame, 3, axis=-1)
    return 0.25 * red + 0.65 * green + 0.1 * blue
