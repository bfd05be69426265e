"""How frames are stored on the host. Their own bytes travel to the device and are converted there."""

from dataclasses import dataclass
from typing import Any, Protocol

import cv2
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxvfi.errors import UserError
from jaxvfi.flow.estimate import luma

MAX_PIXELS = 8192 * 8192
MAX_SIDE = 16384

Frame = Any
"""An array or a tuple of arrays, as its `FrameFormat` lays it out."""


class FrameFormat(Protocol):
    """A hashable description of frames: equal formats share compiled code."""

    @property
    def size_multiple(self) -> int:
        """What sides must be a multiple of for `decode` to work."""

    def size(self, frame: Frame) -> tuple[int, int]:
        """Height and width."""

    def fit(self, frame: Frame, height: int, width: int) -> Frame:
        """On the host: crop, or repeat the last row and column, to this size."""

    def luma(self, frame: Frame) -> np.ndarray:
        """On the host: 8-bit grey at the frame's size."""

    def decode(self, frame: Frame) -> Float[Array, "h w c"]:
        """On the device: to RGB, or RGB and straight alpha, in [0, 1]."""

    def encode(self, picture: Float[Array, "h w c"]) -> Frame:
        """On the device: the inverse of `decode`, which clips and rounds."""


def check_size(height: int, width: int) -> None:
    if height * width > MAX_PIXELS or max(height, width) > MAX_SIDE:
        raise UserError(
            f"Frames of {width}x{height} are over the limit of 8192x8192 pixels, {MAX_SIDE} a side."
        )


def fit_plane(plane: np.ndarray, height: int, width: int) -> np.ndarray:
    """Crop, or repeat the last row and column, to this size."""
    plane = plane[:height, :width]
    missing = [(0, height - plane.shape[0]), (0, width - plane.shape[1])] + [(0, 0)] * (plane.ndim - 2)
    return np.pad(plane, missing, mode="edge") if any(after for _, after in missing) else plane


def lifted_over_black(colour: Any, opacity: Any, white: float = 1) -> Any:
    """Lifted first, so that a black shape on a clear ground still shows. For the host and the device."""
    return (np.float32(0.25 * white) + np.float32(0.75) * colour) * opacity


def luma_under_alpha(grey: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return lifted_over_black(grey, opacity, 255).astype(np.uint8)


@dataclass(frozen=True)
class Packed:
    """One (height, width, 3 or 4) array: unsigned integers over their whole range, or floats in [0, 1]."""

    dtype: np.dtype
    size_multiple: int = 1

    @classmethod
    def of(cls, frame: np.ndarray) -> "Packed":
        if frame.ndim != 3 or frame.shape[2] not in (3, 4) or not frame.size:
            raise UserError(f"A frame must have the shape (height, width, 3 or 4), not {frame.shape}.")
        if frame.dtype not in (np.uint8, np.uint16):
            if not jnp.issubdtype(frame.dtype, jnp.floating):
                raise UserError(f"A frame must be uint8, uint16 or floating point, not {frame.dtype}.")
            # The margin admits the overshoot of a resampling filter, but not a 0-255 or -1..1 scale.
            if not -0.5 <= frame.min() <= frame.max() <= 1.5:
                raise UserError(f"Float frames must lie in [0, 1], not [{frame.min()}, {frame.max()}].")
        return cls(frame.dtype)

    @property
    def _peak(self) -> int:
        return np.iinfo(self.dtype).max if self.dtype.kind == "u" else 1

    def size(self, frame: np.ndarray) -> tuple[int, int]:
        return frame.shape[0], frame.shape[1]

    def fit(self, frame: np.ndarray, height: int, width: int) -> np.ndarray:
        return fit_plane(frame, height, width).astype(self.dtype, copy=False)

    def luma(self, frame: np.ndarray) -> np.ndarray:
        if self.dtype != np.uint8:
            frame = cv2.convertScaleAbs(frame.astype(np.float32), alpha=255 / self._peak)
        if frame.shape[2] == 3:
            return luma(frame)
        return luma_under_alpha(luma(frame[..., :3]), frame[..., 3] / 255)

    def decode(self, frame: Array) -> Float[Array, "h w c"]:
        return frame.astype(jnp.float32) / self._peak

    def encode(self, picture: Float[Array, "h w c"]) -> Array:
        picture = jnp.clip(picture, 0, 1)
        return jnp.round(picture * self._peak).astype(self.dtype) if self._peak > 1 else picture
