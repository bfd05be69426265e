"""A model with its weights, ready for frames of any size."""

from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array
from numpy.typing import ArrayLike

from jaxvfi.errors import UserError
from jaxvfi.inference.formats import Frame, FrameFormat, Packed
from jaxvfi.inference.pair import Pair, checked_time
from jaxvfi.inference.programs import model_inputs
from jaxvfi.models.contract import Model, Variables
from jaxvfi.precision import Precision


class Interpolator:
    """Call it on frames, or take `module` and `variables` for `jit`, `grad` and `vmap`."""

    def __init__(
        self,
        module: Model,
        variables: Variables,
        name: str = "",
        device: Any = None,
        *,
        full_products: bool = False,
    ) -> None:
        """`full_products` stops an accelerator from rounding the factors of float32 products."""
        self.module = module
        self.name = name or module.kind
        self.device = device or jax.local_devices()[0]
        self.variables = jax.device_put(variables, self.device)
        self._full_products = full_products
        self.run_directory: Path | None = None
        """The training directory that it was loaded from, if any."""

    @property
    def precision(self) -> Precision:
        if jnp.dtype(self.module.dtype) == jnp.bfloat16:
            return "bfloat16"
        return "highest" if self._full_products else "float32"

    def __call__(self, frame0: ArrayLike, frame1: ArrayLike, t: ArrayLike = 0.5) -> np.ndarray:
        """The frame at time t, in the inputs' shape and dtype. Several times give a stack of frames.

        Frames are (height, width, 3) RGB or (height, width, 4) RGBA: uint8, uint16, or floats in [0, 1].
        Batches of them give a batch, with one time for all the pairs or one for each.
        """
        if pairs := _batch(frame0, frame1, t):
            return np.stack([self(*pair) for pair in pairs])
        pair = self.pair(frame0, frame1)
        times, first = _array(t, "t", object), np.asarray(frame0)
        frames = pair.at_each(times.ravel().tolist())
        return np.array(frames, first.dtype).reshape(times.shape + first.shape)

    def pair(self, frame0: Frame, frame1: Frame, layout: FrameFormat | None = None) -> Pair:
        """The shared work; `.at(t)` then gives each frame. `layout` is for frames that are not RGB."""
        if layout is None:
            frame0, frame1 = _native(frame0), _native(frame1)
            layout = Packed.of(frame0)
            if Packed.of(frame1) != layout or frame0.shape != frame1.shape:
                raise UserError(
                    f"The frames differ: {frame0.shape} {frame0.dtype} and {frame1.shape} {frame1.dtype}."
                )
        return Pair(self.module, self.variables, self.device, self.precision, layout, frame0, frame1)

    def inputs(
        self, frame0: ArrayLike, frame1: ArrayLike, t: ArrayLike = 0.5
    ) -> tuple[Array, Array, Array, Any]:
        """The arguments for `module.apply(variables, ...)`: padded batches of frames, t and host flow.

        Single frames become batches of one.
        """
        if pairs := _batch(frame0, frame1, t):
            return jax.tree.map(lambda *each: jnp.concatenate(each), *(self.inputs(*pair) for pair in pairs))
        pair = self.pair(frame0, frame1)
        size, frames = jax.device_put((np.array(pair.size, np.int32), pair.padded), self.device)
        first, last = model_inputs(self.module, Packed(pair.padded[0].dtype), size, frames)
        return first, last, jnp.full((1, 1, 1, 1), checked_time(t), jnp.float32), pair.flow

    def on_each_device(self) -> list["Interpolator"]:
        """A copy for each local device, to take pairs in turn."""
        return [
            Interpolator(self.module, self.variables, self.name, device, full_products=self._full_products)
            for device in jax.local_devices()
        ]


def _batch(frames0: ArrayLike, frames1: ArrayLike, t: ArrayLike) -> list[tuple[np.ndarray, np.ndarray, Any]]:
    """Each pair with its time, or nothing for single frames."""
    firsts, lasts = _array(frames0, "A frame"), _array(frames1, "A frame")
    if firsts.ndim != 4:
        return []
    if firsts.shape != lasts.shape or not len(firsts):
        raise UserError(f"Batches must be of one shape and not empty, not {firsts.shape} and {lasts.shape}.")
    times = _array(t, "t", object).ravel()
    if len(times) not in (1, len(firsts)):
        raise UserError(f"A batch of {len(firsts)} pairs takes one time, or one for each, not {len(times)}.")
    return list(zip(firsts, lasts, np.broadcast_to(times, len(firsts)), strict=True))


def _array(value: Any, name: str, dtype: Any = None) -> np.ndarray:
    try:
        return np.asarray(value, dtype)
    except (TypeError, ValueError) as error:
        raise UserError(f"{name} is not an array: {error}") from error


def _native(frame: ArrayLike) -> np.ndarray:
    """In this machine's byte order, and in a type that JAX has."""
    array = _array(frame, "A frame")
    if array.dtype.kind == "f" and array.dtype.itemsize > 8:
        return array.astype(np.float64)
    return array if array.dtype.isnative else array.astype(array.dtype.newbyteorder("="))
