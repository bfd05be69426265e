"""Planar YUV as a `FrameFormat`: a video's own bytes go to the device and come back in the same form."""

from dataclasses import dataclass

import cv2
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from jaxvfi.inference.formats import fit_plane, luma_under_alpha

Planes = tuple[np.ndarray, ...]


@dataclass(frozen=True)
class Planar:
    """Y, U, V and perhaps alpha.

    Chroma is repeated on the way in and averaged on the way out, and colours outside the RGB gamut are not
    clipped, so `encode` undoes `decode` exactly.
    """

    depth: int
    chroma_steps: tuple[int, int]
    """The height and width of a chroma sample, in pixels."""
    luma_weights: tuple[float, float]
    """The shares of red and blue."""
    full_range: bool

    @property
    def size_multiple(self) -> int:
        return max(self.chroma_steps)

    def size(self, frame: Planes) -> tuple[int, int]:
        return frame[0].shape[0], frame[0].shape[1]

    def fit(self, frame: Planes, height: int, width: int) -> Planes:
        down, across = self.chroma_steps
        chroma = (-(-height // down), -(-width // across))
        sizes = [(height, width), chroma, chroma, (height, width)]
        return tuple(fit_plane(plane, *size) for plane, size in zip(frame, sizes, strict=False))

    def luma(self, frame: Planes) -> np.ndarray:
        black, span, _ = self._levels
        grey = cv2.addWeighted(frame[0], 255 / span, frame[0], 0, -255 * black / span, dtype=cv2.CV_8U)
        if len(frame) == 3:
            return grey
        return luma_under_alpha(grey, frame[3] / np.float32(self._peak))

    def decode(self, frame: tuple[Array, ...]) -> Float[Array, "h w c"]:
        black, span, chroma_span = self._levels
        red_share, blue_share = self.luma_weights
        y, u, v, *alpha = (plane.astype(jnp.float32) for plane in frame)
        blue = (u - self._neutral) * (2 * (1 - blue_share) / chroma_span)
        red = (v - self._neutral) * (2 * (1 - red_share) / chroma_span)
        green = -(red_share * red + blue_share * blue) / (1 - red_share - blue_share)
        tint = jnp.stack([red, green, blue], axis=-1)
        for axis, step in enumerate(self.chroma_steps):
            tint = jnp.repeat(tint, step, axis)
        rgb = ((y - black) / span)[..., None] + tint
        picture = jnp.concatenate([rgb, alpha[0][..., None] / self._peak], axis=-1) if alpha else rgb
        return picture

    def encode(self, picture: Float[Array, "h w c"]) -> tuple[Array, ...]:
        black, span, chroma_span = self._levels
        red_share, blue_share = self.luma_weights
        down, across = self.chroma_steps
        cells = [picture[row::down, column::across] for row in range(down) for column in range(across)]
        coarse = sum(cells[1:], cells[0]) / len(cells)
        grey = self._grey(coarse)
        planes = [
            black + span * self._grey(picture),
            self._neutral + (coarse[..., 2] - grey) * (chroma_span / (2 * (1 - blue_share))),
            self._neutral + (coarse[..., 0] - grey) * (chroma_span / (2 * (1 - red_share))),
        ]
        if picture.shape[-1] == 4:
            planes.append(picture[..., 3] * self._peak)
        dtype = jnp.uint16 if self.depth > 8 else jnp.uint8
        return tuple((jnp.clip(plane, 0, self._peak) + 0.5).astype(dtype) for plane in planes)

    def _grey(self, picture: Float[Array, "h w c"]) -> Float[Array, "h w"]:
        red, blue = self.luma_weights
        return red * picture[..., 0] + (1 - red - blue) * picture[..., 1] + blue * picture[..., 2]

    @property
    def _peak(self) -> int:
        return (1 << self.depth) - 1

    @property
    def _neutral(self) -> int:
        return 1 << self.depth - 1

    @property
    def _levels(self) -> tuple[int, int, int]:
        """The code of black, and how many codes luma and chroma span."""
        if self.full_range:
            return 0, self._peak, self._peak
        scale = 1 << self.depth - 8
        return 16 * scale, 219 * scale, 224 * scale
