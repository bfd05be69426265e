"""Scores of one 8-bit RGB picture against the truth, as the RIFE and FastRIFE papers compute them."""

import math
from typing import Literal

import cv2
import numpy as np
from jaxtyping import UInt8

Picture = UInt8[np.ndarray, "h w 3"]
SsimVariant = Literal["matlab", "per-channel", "uniform"]

MAX_PSNR = 100.0
"""What identical pictures score, so that one of them cannot make a mean infinite."""

_RADIUS = 5
_WINDOW = cv2.getGaussianKernel(2 * _RADIUS + 1, 1.5).ravel()
_BOX = np.full(7, 1 / 7)
_C1, _C2 = (0.01 * 255) ** 2, (0.03 * 255) ** 2
# Rows scored at once: a band's dozen temporaries stay in the processor's cache.
_BAND = 96


def psnr(prediction: Picture, truth: Picture) -> float:
    check_pictures(prediction, truth)
    error = cv2.norm(prediction, truth, cv2.NORM_L2SQR) / truth.size
    return min(10 * math.log10(255**2 / error), MAX_PSNR) if error else MAX_PSNR


def interpolation_error(prediction: Picture, truth: Picture) -> float:
    """The mean absolute error in 8-bit levels. Middlebury's own table uses another definition."""
    check_pictures(prediction, truth)
    return cv2.norm(prediction, truth, cv2.NORM_L1) / truth.size


def detail(prediction: Picture, first: Picture, last: Picture, t: float = 0.5) -> float:
    """The mean absolute Laplacian of a new frame's brightness over its sources'. Below 1, it is softer."""

    def level(picture: Picture) -> float:
        check_pictures(picture, prediction)
        ridges = cv2.Laplacian(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), cv2.CV_16S)
        # A hundredth of a level is added, so that flat pictures score 1.
        return cv2.norm(ridges, cv2.NORM_L1) / ridges.size + 0.01

    return level(prediction) / ((1 - t) * level(first) + t * level(last))


def ssim(prediction: Picture, truth: Picture, variant: SsimVariant = "matlab") -> float:
    """SSIM under an 11-tap Gaussian window of σ 1.5.

    "matlab" takes the picture as a volume: the window runs across colours too, and edges are repeated.
    "per-channel" is the usual one, over the windows that fit inside the picture.
    "uniform" is that with scikit-image's defaults: a 7x7 box, and sample variances.
    """
    check_pictures(prediction, truth)
    height, width = truth.shape[:2]
    radius = {"matlab": 0, "per-channel": _RADIUS, "uniform": len(_BOX) // 2}[variant]
    margin = radius if min(height, width) > 2 * radius else 0
    total = 0.0
    for top in range(margin, height - margin, _BAND):
        bottom, start = min(top + _BAND, height - margin), max(top - _RADIUS, 0)
        band = _ssim_map(prediction[start : bottom + _RADIUS], truth[start : bottom + _RADIUS], variant)
        total += sum(cv2.sumElems(band[top - start : bottom - start, margin : width - margin]))
    return total / (3 * (height - 2 * margin) * (width - 2 * margin))


def _ssim_map(prediction: Picture, truth: Picture, variant: SsimVariant) -> np.ndarray:
    # Dividing C2 comes to the same as multiplying the variances by n / (n - 1).
    window, c2 = (_BOX, _C2 * 48 / 49) if variant == "uniform" else (_WINDOW, _C2)

    def local_mean(image: np.ndarray) -> np.ndarray:
        if variant == "matlab":
            image = cv2.transform(image, _COLOUR_WINDOW)
        return cv2.sepFilter2D(image, -1, window, window, borderType=cv2.BORDER_REPLICATE)

    # With s = x + y and d = x - y, each of SSIM's two factors is (S - D) / (S + D): no large terms cancel
    # where the pictures agree, and four filters do the work of five. Centring s keeps float32 accurate.
    x, y = prediction.astype(np.float32), truth.astype(np.float32)
    total, difference = x + y - 255, x - y
    mean_total, mean_difference = local_mean(total), local_mean(difference)
    bias = np.square(mean_difference)
    brightness = np.square(mean_total + 255) + 2 * _C1
    contrast = local_mean(np.square(total)) - np.square(mean_total) + 2 * c2
    noise = local_mean(np.square(difference)) - bias
    return (brightness - bias) * (contrast - noise) / ((brightness + bias) * (contrast + noise))


def _colour_window() -> np.ndarray:
    """The window along the colour axis, edges repeated, as a 3x3 matrix."""
    taps = np.clip(np.arange(3)[:, None] + np.arange(-_RADIUS, _RADIUS + 1), 0, 2)
    return np.stack([np.bincount(row, _WINDOW) for row in taps])


_COLOUR_WINDOW = _colour_window()


def check_pictures(prediction: Picture, truth: Picture) -> None:
    if prediction.shape != truth.shape or truth.shape[2:] != (3,):
        raise ValueError(f"Expected RGB pictures of one size, not {prediction.shape} and {truth.shape}.")
    if not prediction.dtype == truth.dtype == np.uint8:
        raise ValueError(f"Expected uint8 pictures, not {prediction.dtype} and {truth.dtype}.")
