"""Dense inverse search (Kroeger et al., 2016)."""

import cv2
import numpy as np

from jaxvfi.flow.global_motion import global_move
from jaxvfi.flow.recovery import match_blocks
from jaxvfi.flow.settings import FlowSettings

# OpenCV's pyramid needs a few patches along each side.
_MIN_SIDE = 32
_QUICK = FlowSettings(dis_patch_stride=4, dis_descent_steps=8, dis_refinement_steps=0)


def dis_flow(first: np.ndarray, last: np.ndarray, settings: FlowSettings) -> np.ndarray:
    height, width = first.shape
    # OpenCV derives the pyramid's depth from both sides, so a thin strip also grows towards a square.
    side = max(_MIN_SIDE * (2 if settings.dis_recovery_radius else 1), max(height, width) // 8)
    margins = (0, max(0, side - height), 0, max(0, side - width))
    first, last = (cv2.copyMakeBorder(image, *margins, cv2.BORDER_REPLICATE) for image in (first, last))
    move = global_move(first, last) if settings.dis_global_seed else None
    seed = (
        _recovered(first, last, move, settings) if settings.dis_recovery_radius else _uniform(move, first, 1)
    )
    return _calculate(first, last, settings, seed)[:height, :width]


def _uniform(move: np.ndarray | None, like: np.ndarray, scale: float) -> np.ndarray | None:
    return (
        None if move is None else cv2.merge([np.full(like.shape, scale * part, np.float32) for part in move])
    )


def _recovered(
    first: np.ndarray, last: np.ndarray, move: np.ndarray | None, settings: FlowSettings
) -> np.ndarray:
    """A quick flow, corrected by block matching. DIS tries it at every level, beside its own."""
    halves = [
        cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA) for image in (first, last)
    ]
    flow = _calculate(halves[0], halves[1], _QUICK, _uniform(move, halves[0], 0.5))
    flow = match_blocks(halves[0], halves[1], flow, settings.dis_recovery_radius, bool(settings.match_reach))
    return cv2.resize(2 * flow, first.shape[::-1])


def _calculate(
    first: np.ndarray, last: np.ndarray, settings: FlowSettings, seed: np.ndarray | None
) -> np.ndarray:
    # A new object each time: they are cheap, and not safe to share between threads.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setPatchStride(settings.dis_patch_stride)
    search.setGradientDescentIterations(settings.dis_descent_steps)
    search.setVariationalRefinementIterations(settings.dis_refinement_steps)
    return search.calc(first, last, seed)  # type: ignore[call-overload,arg-type]
