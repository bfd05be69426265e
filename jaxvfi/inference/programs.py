"""The compiled programs behind every interpolated frame: one for a pair, and one for each time."""

from typing import Any

import jax.numpy as jnp
from jaxtyping import Array, Float, Int

from jaxvfi.compiling import program
from jaxvfi.inference.formats import Frame, FrameFormat, lifted_over_black
from jaxvfi.models.contract import Frames, HostFlow, Model, Variables
from jaxvfi.ops.warp import warp_and_blend


@program(static=2, inference=True)
def encode_pair(
    model: Model,
    layout: FrameFormat,
    variables: Variables,
    size: Int[Array, " 2"],
    frames: tuple[Frame, Frame],
    flow: HostFlow | None,
) -> tuple[list[Float[Array, "h w c"]], Any]:
    """The decoded pictures, and the model's own work on them."""
    pictures = [layout.decode(frame) for frame in frames]
    inputs = (model_input(model, picture, size) for picture in pictures)
    return pictures, model.apply(variables, *inputs, flow, False, method="encode")


@program(static=2, inference=True)
def synthesize_frame(
    model: Model,
    layout: FrameFormat,
    variables: Variables,
    size: Int[Array, " 2"],
    pictures: list[Float[Array, "h w c"]],
    encoded: Any,
    t: Float[Array, ""],
) -> Frame:
    inputs = (model_input(model, picture, size) for picture in pictures)
    prediction: Any = model.apply(
        variables, *inputs, encoded, t.reshape(1, 1, 1, 1), False, method="synthesize"
    )
    if pictures[0].shape[-1] == 3:
        return layout.encode(prediction.frame[0])
    # Colour travels multiplied by alpha, so that what clear pixels hold cannot leak into a fringe.
    first, last = (_premultiply(picture)[None] for picture in pictures)
    moved = warp_and_blend(first, last, prediction.flow, prediction.mask)[0]
    alpha = moved[..., 3:]
    return layout.encode(jnp.concatenate([moved[..., :3] / jnp.maximum(alpha, 1e-6), alpha], axis=-1))


@program(static=2)
def model_inputs(
    model: Model, layout: FrameFormat, size: Int[Array, " 2"], frames: tuple[Frame, ...]
) -> list[Frames]:
    return [model_input(model, layout.decode(frame), size) for frame in frames]


def model_input(model: Model, picture: Float[Array, "h w c"], size: Int[Array, " 2"]) -> Frames:
    """A batch of one RGB frame, from a decoded picture whose top left `size` is not padding."""
    if picture.shape[-1] == 4:
        picture = lifted_over_black(picture[..., :3], picture[..., 3:])
    if model.padding == "zeros":
        rows, columns = (jnp.arange(picture.shape[axis]) < size[axis] for axis in (0, 1))
        picture = jnp.where(rows[:, None, None] & columns[:, None], picture, 0)
    return picture[None]


def _premultiply(picture: Float[Array, "h w 4"]) -> Float[Array, "h w 4"]:
    return jnp.concatenate([picture[..., :3] * picture[..., 3:], picture[..., 3:]], axis=-1)
