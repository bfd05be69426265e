"""Seeded pictures with known motion."""

import cv2
import numpy as np


def texture(height, width, seed=0):
    """8-bit RGB noise with detail at several scales, which flow can follow."""
    rng = np.random.default_rng(seed)
    layers = [
        cv2.resize(rng.random((height // cell + 2, width // cell + 2, 3)), (width, height), interpolation=2)
        for cell in (4, 12, 32)
    ]
    return np.clip((np.mean(layers, axis=0) - 0.5) * 500 + 128, 0, 255).astype(np.uint8)


def panning(height, width, shifts, seed=0):
    """Frames of one texture moved right by each whole number of pixels in `shifts`."""
    reach = max(shifts)
    wide = texture(height, width + reach, seed)
    return [wide[:, reach - shift : reach - shift + width].copy() for shift in shifts]


def page(height, width, seed=0):
    """Evenly spaced lines of dark words on white."""
    rng, sheet = np.random.default_rng(seed), np.full((height, width, 3), 245, np.uint8)
    for bottom in range(14, height, 21):
        words = "".join(rng.choice(list("etaoinshrdlu  "), rng.integers(width // 12, width // 7)))
        cv2.putText(sheet, words, (8, bottom), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (10, 10, 10), 1, cv2.LINE_AA)
    return sheet


def psnr(first, last):
    return cv2.PSNR(first, last)
