"""Farnebäck's polynomial expansion (2003), at the FastRIFE paper's settings."""

import cv2
import numpy as np

from jaxvfi.flow.settings import FlowSettings


def farneback_flow(first: np.ndarray, last: np.ndarray, settings: FlowSettings) -> np.ndarray:
    return cv2.calcOpticalFlowFarneback(  # type: ignore[call-overload]
        first,
        last,
        None,
        pyr_scale=0.2,
        levels=3,
        winsize=15,
        poly_n=5,
        iterations=settings.farneback_iterations,
        poly_sigma=settings.farneback_sigma,
        flags=0,
    )
