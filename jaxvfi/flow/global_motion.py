"""The one move that most of a picture shares, such as a pan or a scroll."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

_LEAST_PEAK = 8
"""In standard deviations of the correlation."""
_TIE = 0.8
"""Peaks above this share of the highest are as good. A tiled picture has one for every period."""


def global_move(
    first: UInt8[np.ndarray, "h w"], last: UInt8[np.ndarray, "h w"]
) -> Float[np.ndarray, " 2"] | None:
    """The clearest move (x, y) of over a pixel, if there is one, by phase correlation.

    Every frequency counts alike, so a repeating pattern does not outweigh what tells its periods apart.
    """
    size = np.array([cv2.getOptimalDFTSize(side) for side in first.shape])
    bottom, right = (size - first.shape).tolist()
    padded = (cv2.copyMakeBorder(image, 0, bottom, 0, right, cv2.BORDER_REPLICATE) for image in (last, first))
    after, before = (cv2.dft(image.astype(np.float32)) for image in padded)
    cross = cv2.mulSpectrums(after, before, 0, conjB=True)
    # In OpenCV's packed layout, the product of a spectrum with its conjugate is real.
    magnitude = cv2.sqrt(cv2.mulSpectrums(cross, cross, 0, conjB=True))
    correlation = cv2.idft(cv2.divSpectrums(cross, magnitude, 0), flags=cv2.DFT_REAL_OUTPUT)
    correlation[np.ix_([-1, 0, 1], [-1, 0, 1])] = 0
    if not (peak := correlation.max()) > _LEAST_PEAK * correlation.std():
        return None
    places = np.stack(np.divmod(np.flatnonzero(correlation > _TIE * peak), size[1]), axis=1)
    moves = (places + size // 2) % size - size // 2
    # The shortest is taken, at the top of its own peak.
    near = np.abs(moves - moves[np.hypot(*moves.T).argmin()]).max(axis=1) <= 1
    return moves[near][correlation[*places[near].T].argmax(), ::-1].astype(np.float32)
