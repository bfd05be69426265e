"""The one flow function."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np

from jaxvfi.flow.dis import dis_flow
from jaxvfi.flow.farneback import farneback_flow
from jaxvfi.flow.lucas_kanade import lucas_kanade_flow
from jaxvfi.flow.settings import FlowSettings

_METHODS: dict[str, Callable[[np.ndarray, np.ndarray, FlowSettings], np.ndarray]] = {
    "dis": dis_flow,
    "farneback": farneback_flow,
    "lucas_kanade": lucas_kanade_flow,
}


def luma(frame: np.ndarray) -> np.ndarray:
    """The 8-bit grey picture that flow is estimated on, from 8-bit RGB."""
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def pair_flow(first: np.ndarray, last: np.ndarray, settings: FlowSettings) -> np.ndarray:
    """Flow from the first grey frame to the last (channels 0-1) and back (2-3). See `one_way_flow`."""
    # Side by side, because parts of each method use only one core.
    with ThreadPoolExecutor(1) as other:
        backward = other.submit(one_way_flow, last, first, settings)
        return np.concatenate([one_way_flow(first, last, settings), backward.result()], axis=-1)


def one_way_flow(source: np.ndarray, target: np.ndarray, settings: FlowSettings) -> np.ndarray:
    """Float32 (x, y) in pixels of the frames: a vector for each cell, whole or not, of `settings.stride`."""
    factor, stride = settings.shrink_factor(*source.shape), settings.stride(*source.shape)
    small = (_average_cells(image, factor) for image in (source, target))
    flow = _METHODS[settings.method](next(small), next(small), settings.for_size(*source.shape))
    return _average_cells(flow, stride // factor) * np.float32(factor)


def _average_cells(image: np.ndarray, factor: int) -> np.ndarray:
    # Repeated halving takes OpenCV's fast path.
    while factor > 1:
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        factor //= 2
    return image
