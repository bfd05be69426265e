"""A model as a `jax.export` program, weights included, which runs wherever JAX does."""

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

PLATFORMS = ("cpu", "cuda", "tpu")


def export_program(model: Interpolator, height: int, width: int) -> export.Exported:
    """The function (frame0, frame1, t, flow) -> frame, on 8-bit RGB frames of this size.

    It has no `t` if the model predicts only the midpoint, and no `flow` if the model uses none of OpenCV's.
    """
    if min(height, width) < 1:
        raise UserError(f"Frames cannot be {width}x{height}.")
    check_size(height, width)
    blank = np.zeros((height, width, 3), np.uint8)
    pair, module, variables = model.pair(blank, blank), model.module, jax.device_get(model.variables)
    padding = [(0, padded - side) for padded, side in zip(pair.padded[0].shape, blank.shape, strict=True)]

    def interpolate(frame0: Array, frame1: Array, *rest: Array) -> Array:
        t = jnp.float32(0.5) if module.midpoint_only else rest[0]
        flow = rest[-1][None] if module.host_flow else None
        frames = tuple(jnp.pad(frame, padding, mode="edge") for frame in (frame0, frame1))
        weights = jax.tree.map(jnp.asarray, variables)
        arguments = module, Packed(blank.dtype), weights, jnp.array([height, width])
        # Unwrapped, because only an outermost jit may carry compiler options.
        encoded = unwrap(encode_pair)(*arguments, frames, flow)
        frame = unwrap(synthesize_frame)(*arguments, *encoded, t)[:height, :width]
        return jnp.where(t >= 1, frame1, jnp.where((t <= 0) | (frame0 == frame1).all(), frame0, frame))

    inputs: list[np.ndarray] = [blank, blank]
    if not module.midpoint_only:
        inputs.append(np.zeros((), np.float32))
    if pair.flow is not None:
        inputs.append(pair.flow[0])
    shapes = (jax.ShapeDtypeStruct(array.shape, array.dtype) for array in inputs)
    return export.export(jax.jit(interpolate), platforms=PLATFORMS)(*shapes)


def describe_program(model: Interpolator, program: export.Exported) -> str:
    """Its arguments, and how to make the flow if it takes one."""
    settings = model.module.host_flow
    names = ["frame0", "frame1", *["t"] * (not model.module.midpoint_only), *["flow"] * bool(settings)]
    arguments = (f"{name} {aval.str_short()}" for name, aval in zip(names, program.in_avals, strict=True))
    lines = [f"Its arguments: {', '.join(arguments)}."]
    if model.module.midpoint_only:
        lines.append("This model predicts only the middle frame, so there is no t.")
    if settings:
        rows, columns, _ = program.in_avals[-1].shape
        height, width = model.module.padded_size(*program.in_avals[0].shape[:2])
        fields = vars(settings.for_size(height, width))
        own = {name: value for name, value in fields.items() if name.startswith(settings.method)}
        factor = settings.shrink_factor(height, width)
        lines.append(
            f"The flow is OpenCV's {settings.method} {own}, both ways, on grey frames padded to "
            f"{width}x{height} and shrunk by {factor}. Give it at {columns}x{rows}, in frame pixels."
        )
    return "\n".join(lines)
