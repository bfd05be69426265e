"""The one flow function."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import cv2
import numpy as np

from jaxvfi.flow.dis import dis_flow
from jaxvfi.flow.farneback import farneback_flow
from jaxvfi.flow.hidden import extend_usual_move
from jaxvfi.flow.lucas_kanade import lucas_kanade_flow
from jaxvfi.flow.repair import repair_flows
from jaxvfi.flow.settings import FlowSettings

_METHODS: dict[str, Callable[..., np.ndarray]] = {
    "dis": dis_flow,
    "farneback": farneback_flow,
    "lucas_kanade": lucas_kanade_flow,
}
_SMOOTHING = 0.6


def luma(frame: np.ndarray) -> np.ndarray:
    """The 8-bit grey picture that flow is estimated on, from 8-bit RGB."""
    return cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)


def pair_flow(first: np.ndarray, last: np.ndarray, settings: FlowSettings) -> np.ndarray:
    """Float32 flow from the first grey frame to the last (channels 0-1) and back (2-3).

    It is (x, y) in pixels of the frames, with a vector for each cell, whole or not, of `settings.stride`.
    """
    size, method, factor = first.shape, _method(first.shape, settings), settings.shrink_factor(*first.shape)
    last_step = min(factor, 2)
    larger = [_average_cells(image, factor // last_step) for image in (first, last)]
    first, last = (_average_cells(image, last_step) for image in larger)
    # Side by side, because parts of each method use only one core.
    with ThreadPoolExecutor(1) as other:
        backward = other.submit(method, last, first)
        flows = method(first, last), backward.result()
    if settings.match_reach:
        # Fine patterns alias in a plain average, and then differ even under the right flow.
        blurred = (cv2.GaussianBlur(image, (0, 0), _SMOOTHING * last_step) for image in larger)
        first, last = (_average_cells(image, last_step) for image in blurred)
        flows = repair_flows(first, last, *flows, settings.match_reach)
        flows = extend_usual_move(first, last, *flows)
    return _in_frame_pixels(cv2.merge(flows), size, settings)


def one_way_flow(source: np.ndarray, target: np.ndarray, settings: FlowSettings) -> np.ndarray:
    """One half of `pair_flow`, without the matching, which needs both."""
    small = (_average_cells(image, settings.shrink_factor(*source.shape)) for image in (source, target))
    return _in_frame_pixels(_method(source.shape, settings)(*small), source.shape, settings)


def _method(size: tuple[int, ...], settings: FlowSettings) -> Callable[..., np.ndarray]:
    return partial(_METHODS[settings.method], settings=settings.for_size(*size))


def _in_frame_pixels(flow: np.ndarray, size: tuple[int, ...], settings: FlowSettings) -> np.ndarray:
    factor = settings.shrink_factor(*size)
    return _average_cells(flow, settings.stride(*size) // factor) * np.float32(factor)


def _average_cells(image: np.ndarray, factor: int) -> np.ndarray:
    # Repeated halving takes OpenCV's fast path.
    while factor > 1:
        height, width = image.shape[:2]
        if height % 2 or width % 2:
            image = cv2.copyMakeBorder(image, 0, height % 2, 0, width % 2, cv2.BORDER_REPLICATE)
        image = cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        factor //= 2
    return image
