"""How much a video pulses between its source frames and its new ones."""

import cv2
import numpy as np

from jaxvfi.evaluation.metrics import Picture, check_pictures

_BLOCK = 32


def flicker(prediction: Picture, truth: Picture) -> float:
    """The jump in local brightness and fine contrast from a source frame to the new one, less the true jump.

    The source's own values cancel in that difference. It is a root mean square over blocks of 32 pixels, in
    8-bit levels. Unlike PSNR, it hardly minds a sharp frame that is a little out of place.
    """
    check_pictures(prediction, truth)
    return float(np.sqrt(np.square(_blocks(prediction) - _blocks(truth)).sum(axis=0).mean()))


def _blocks(picture: Picture) -> np.ndarray:
    grey = cv2.cvtColor(picture.astype(np.float32), cv2.COLOR_RGB2GRAY)
    fine = grey - cv2.GaussianBlur(grey, (0, 0), 2)
    grid = [max(1, round(side / _BLOCK)) for side in grey.shape[::-1]]
    brightness, energy = (cv2.resize(plane, grid, interpolation=cv2.INTER_AREA) for plane in (grey, fine**2))
    return np.stack([brightness, np.sqrt(energy)])
