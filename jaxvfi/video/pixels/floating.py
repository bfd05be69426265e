"""Linear light in floating point as a `FrameFormat`. Models see it compressed, so values above 1 survive."""

from dataclasses import dataclass

import cv2
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxvfi.flow.estimate import luma
from jaxvfi.inference.formats import fit_plane, luma_under_alpha
from jaxvfi.video.pixels.light import compress, expand


@dataclass(frozen=True)
class Floating:
    """One (height, width, 3 or 4) array, with straight alpha."""

    peak: float
    size_multiple: int = 1

    def size(self, frame: np.ndarray) -> tuple[int, int]:
        return frame.shape[0], frame.shape[1]

    def fit(self, frame: np.ndarray, height: int, width: int) -> np.ndarray:
        return fit_plane(frame, height, width)

    def luma(self, frame: np.ndarray) -> np.ndarray:
        light = np.maximum(frame[..., :3], 0)
        grey = luma(cv2.convertScaleAbs(cv2.sqrt(light / (light + 0.5)), alpha=255))
        return grey if frame.shape[2] == 3 else luma_under_alpha(grey, frame[..., 3])

    def decode(self, frame: Array) -> Float[Array, "h w c"]:
        return jnp.concatenate([compress(frame[..., :3], self.peak), frame[..., 3:]], axis=-1)

    def encode(self, picture: Float[Array, "h w c"]) -> Array:
        light = expand(jnp.clip(picture[..., :3], -1, 1), self.peak)
        return jnp.concatenate([light, jnp.clip(picture[..., 3:], 0, 1)], axis=-1)
