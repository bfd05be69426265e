"""A model as a `jax.export` program, weights included, which runs wherever JAX does."""

from collections.abc import Callable
from inspect import unwrap

import jax
import jax.numpy as jnp
import numpy as np
from jax import export
from jaxtyping import Array

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Packed, check_size
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inference.programs import encode_pair, synthesize_frame
from jaxvfi.models.contract import blank_inputs

PLATFORMS = ("cpu", "cuda", "tpu")


def export_program(model: Interpolator, height: int, width: int) -> export.Exported:
    """The function (frame0, frame1, t, flow) -> frame, on 8-bit RGB frames of this size.

    It has no `t` if the model predicts only the midpoint, and no `flow` if the model uses none of OpenCV's.
    """
    function = jax.jit(whole_function(model))
    return export.export(function, platforms=PLATFORMS)(*program_arguments(model, height, width))


def whole_function(model: Interpolator) -> Callable[..., Array]:
    """All that `model(frame0, frame1, t)` does apart from the host's flow, for any export."""
    module, variables = model.module, jax.device_get(model.variables)

    def interpolate(frame0: Array, frame1: Array, *rest: Array) -> Array:
        t = jnp.float32(0.5) if module.midpoint_only else rest[0]
        flow = rest[-1][None] if module.host_flow else None
        height, width, _ = frame0.shape
        frames = tuple(_fit(frame, *module.padded_size(height, width)) for frame in (frame0, frame1))
        weights = jax.tree.map(jnp.asarray, variables)
        arguments = module, Packed(np.dtype(np.uint8)), weights, jnp.array([height, width])
        # Unwrapped, because only an outermost jit may carry compiler options.
        encoded = unwrap(encode_pair)(*arguments, frames, flow)
        frame = _fit(unwrap(synthesize_frame)(*arguments, *encoded, t), height, width)
        return jnp.where(t >= 1, frame1, jnp.where((t <= 0) | (frame0 == frame1).all(), frame0, frame))

    return interpolate


def _fit(frame: Array, height: int, width: int) -> Array:
    """Crop, or repeat the last row and column, in a way that holds for symbolic sizes too."""
    for axis, side in enumerate((height, width)):
        if side != frame.shape[axis]:
            frame = jnp.take(frame, jnp.arange(side), axis, mode="clip")
    return frame


def argument_names(model: Interpolator) -> list[str]:
    module = model.module
    return ["frame0", "frame1", *["t"] * (not module.midpoint_only), *["flow"] * bool(module.host_flow)]


def program_arguments(model: Interpolator, height: int, width: int) -> list[jax.ShapeDtypeStruct]:
    if min(height, width) < 1:
        raise UserError(f"Frames cannot be {width}x{height}.")
    check_size(height, width)
    frame = jax.ShapeDtypeStruct((height, width, 3), np.uint8)
    flow = jax.eval_shape(lambda: blank_inputs(model.module, (height, width))[3])
    shapes = {"t": (), "flow": flow and flow.shape[1:]}
    return [
        frame,
        frame,
        *(jax.ShapeDtypeStruct(shapes[name], np.float32) for name in argument_names(model)[2:]),
    ]


def describe_program(model: Interpolator, size: tuple[int, int] | None) -> str:
    """The arguments at a height and width, or at any, and how to make the flow if it takes one."""
    settings, shapes = model.module.host_flow, program_arguments(model, *size or (1, 1))
    types = [f"{each.dtype}[{','.join(map(str, each.shape))}]" for each in shapes]
    if not size:
        types[:2] = ["uint8[height,width,3]"] * 2
    lines = [f"Its arguments: {', '.join(map(' '.join, zip(argument_names(model), types, strict=True)))}."]
    if model.module.midpoint_only:
        lines.append("This model predicts only the middle frame, so there is no t.")
    if settings:
        rows, columns, _ = shapes[-1].shape
        height, width = model.module.padded_size(*shapes[0].shape[:2])
        fields = vars(settings.for_size(height, width))
        own = {name: value for name, value in fields.items() if name.startswith(settings.method)}
        factor = settings.shrink_factor(height, width)
        lines.append(
            f"The flow is OpenCV's {settings.method} {own}, both ways, on grey frames padded to "
            f"{width}x{height} and shrunk by {factor}. Give it at {columns}x{rows}, in frame pixels."
        )
    return "\n".join(lines)
