"""Lucas-Kanade tracks of Shi-Tomasi corners, at the FastRIFE paper's settings, spread into a dense field."""

import math
from typing import Any

import cv2
import numpy as np
from jaxtyping import Float

from jaxvfi.flow.settings import FlowSettings

Points = Float[np.ndarray, "n 2"]

_CORNER_DISTANCE = 10
_MAX_ROUND_TRIP_ERROR = 1.0
_GRID_STRIDE = 8


def lucas_kanade_flow(first: np.ndarray, last: np.ndarray, settings: FlowSettings) -> np.ndarray:
    corners = cv2.goodFeaturesToTrack(
        first, maxCorners=100, qualityLevel=0.1, minDistance=_CORNER_DISTANCE, blockSize=7
    )
    points = moves = np.zeros((0, 2), np.float32)
    if corners is not None:
        points = corners.reshape(-1, 2).astype(np.float32)
        there, found = _track(first, last, points)
        back, found_back = _track(last, first, there)
        # A track that does not lead back to its corner has slipped, and would bend the field around it.
        kept = found & found_back & (np.linalg.norm(back - points, axis=-1) < _MAX_ROUND_TRIP_ERROR)
        points, moves = points[kept], (there - points)[kept]
    return spread(points, moves, *first.shape)


def spread(points: Points, moves: Points, height: int, width: int) -> Float[np.ndarray, "h w 2"]:
    """A smooth field: at each pixel, the mean of all the moves, weighted by nearness. Without points, rest.

    The weights are flat around a point and never reach zero, so no point shows as a spot.
    """
    if not len(points):
        return np.zeros((height, width, 2), np.float32)
    x, y = (_cell_centres(size) for size in (width, height))
    squared_distances = (x[:, None] - points[:, 0]) ** 2 + (y[:, None, None] - points[:, 1]) ** 2
    weights = (1 + squared_distances / _CORNER_DISTANCE**2) ** -2
    field = weights @ moves / weights.sum(axis=-1, keepdims=True)
    return cv2.resize(field, (width, height), interpolation=cv2.INTER_LINEAR)


def _cell_centres(size: int) -> np.ndarray:
    count = math.ceil(size / _GRID_STRIDE)
    return (np.arange(count, dtype=np.float32) + 0.5) * (size / count) - 0.5


def _track(source: np.ndarray, target: np.ndarray, points: Points) -> tuple[Points, np.ndarray]:
    criteria = (cv2.TERM_CRITERIA_EPS | cv2.TERM_CRITERIA_COUNT, 30, 0.01)
    no_guess: Any = None
    moved, found, _ = cv2.calcOpticalFlowPyrLK(
        source, target, points, no_guess, winSize=(15, 15), maxLevel=0, criteria=criteria
    )
    return moved.reshape(-1, 2), found.ravel() == 1
