"""Dense inverse search (Kroeger et al., 2016)."""

import cv2
import numpy as np

from jaxvfi.flow.settings import FlowSettings

# OpenCV's pyramid needs a few patches along each side.
_MIN_SIDE = 32


def dis_flow(first: np.ndarray, last: np.ndarray, settings: FlowSettings) -> np.ndarray:
    height, width = first.shape
    # OpenCV derives the pyramid's depth from both sides, so a thin strip also grows towards a square.
    side = max(_MIN_SIDE, max(height, width) // 8)
    margins = (0, max(0, side - height), 0, max(0, side - width))
    first, last = (cv2.copyMakeBorder(image, *margins, cv2.BORDER_REPLICATE) for image in (first, last))
    # A new object each time: they are cheap, and not safe to share between threads.
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    search.setFinestScale(0)
    search.setPatchStride(settings.dis_patch_stride)
    search.setGradientDescentIterations(settings.dis_descent_steps)
    search.setVariationalRefinementIterations(settings.dis_refinement_steps)
    return search.calc(first, last, None)[:height, :width]  # type: ignore[call-overload]
