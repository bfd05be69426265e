"""A model with its weights, ready for frames of any size."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame, FrameFormat, Packed
from jaxvfi.inference.pair import Pair
from jaxvfi.inference.programs import model_input
from jaxvfi.models.contract import Model, Variables


class Interpolator:
    """Call it on frames, or take `module` and `variables` for `jit`, `grad` and `vmap`."""

    def __init__(self, module: Model, variables: Variables, name: str = "", device: Any = None) -> None:
        self.module = module
        self.name = name or module.kind
        self.device = device or jax.local_devices()[0]
        self.variables = jax.device_put(variables, self.device)

    def __call__(self, frame0: ArrayLike, frame1: ArrayLike, t: float | Sequence[float] = 0.5) -> np.ndarray:
        """The frame at time t, in the inputs' shape and dtype. Several times give a stack of frames.

        Frames are (height, width, 3) RGB or (height, width, 4) RGBA: uint8, uint16, or floats in [0, 1].
        """
        pair = self.pair(frame0, frame1)
        times = np.asarray(t, float)
        frames = pair.at_each(times.ravel().tolist())
        return np.stack(frames).reshape(times.shape + frames[0].shape)

    def pair(self, frame0: Frame, frame1: Frame, layout: FrameFormat | None = None) -> Pair:
        """The shared work; `.at(t)` then gives each frame. `layout` is for frames that are not RGB."""
        if layout is None:
            frame0, frame1 = np.asarray(frame0), np.asarray(frame1)
            layout = Packed.of(frame0)
            if Packed.of(frame1) != layout or frame0.shape != frame1.shape:
                raise UserError(
                    f"The frames differ: {frame0.shape} {frame0.dtype} and {frame1.shape} {frame1.dtype}."
                )
        return Pair(self.module, self.variables, self.device, layout, frame0, frame1)

    def inputs(self, frame0: ArrayLike, frame1: ArrayLike, t: float = 0.5) -> tuple[Array, Array, Array, Any]:
        """The arguments for `module.apply(variables, ...)`: padded batches of one frame, t and host flow."""
        pair = self.pair(frame0, frame1)
        first, last = (
            model_input(self.module, Packed(frame.dtype).decode(jnp.asarray(frame)), jnp.array(pair.size))
            for frame in pair.padded
        )
        return first, last, jnp.full(1, t, jnp.float32), pair.flow

    def on_each_device(self) -> list["Interpolator"]:
        """A copy for each local device, to take pairs in turn."""
        return [
            Interpolator(self.module, self.variables, self.name, device) for device in jax.local_devices()
        ]
