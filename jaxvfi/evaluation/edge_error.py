"""The error near the true frame's edges, where EA-Net claims its gain and a mean over the frame hides it."""

import cv2
import numpy as np

from jaxvfi.evaluation.metrics import Picture, check_pictures

_THRESHOLDS = 50, 100
_REACH = 2


def edge_error(prediction: Picture, truth: Picture) -> float:
    """The mean absolute error in 8-bit levels, within two pixels of the truth's Canny edges.

    A picture without edges is scored whole.
    """
    check_pictures(prediction, truth)
    grey = cv2.GaussianBlur(cv2.cvtColor(truth, cv2.COLOR_RGB2GRAY), (5, 5), 1)
    edges = cv2.Canny(grey, *_THRESHOLDS, L2gradient=True)
    near = cv2.dilate(edges, np.ones((2 * _REACH + 1,) * 2, np.uint8)) > 0
    error = cv2.absdiff(prediction, truth)
    return float((error[near] if near.any() else error).mean())
