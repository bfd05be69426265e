"""Motion for what a pan or a scroll carries out of sight, which has no match to be measured by."""

import cv2
import numpy as np

from jaxvfi.flow.matching import Picture
from jaxvfi.flow.repair import Flow

_LEAST_MOVE, _SAME_MOVE = 2, 1
"""In pixels."""
_STILL = 1
"""In 8-bit levels."""


def extend_usual_move(first: Picture, last: Picture, forward: Flow, backward: Flow) -> tuple[Flow, Flow]:
    """Give the picture's usual move to what it takes over the edge, or under something still."""
    usual = np.median(forward[::8, ::8], axis=(0, 1))
    if np.hypot(*usual) < _LEAST_MOVE:
        return forward, backward
    unchanged = (cv2.blur(cv2.absdiff(first, last), (3, 3)) <= _STILL).view(np.uint8)
    still = cv2.dilate(unchanged, np.ones((5, 5), np.uint8))  # The blur ate into its rim.
    return _extended(forward, backward, usual, still), _extended(backward, forward, -usual, still)


def _extended(flow: Flow, opposite: Flow, move: np.ndarray, still: np.ndarray) -> Flow:
    pose, flags = np.column_stack([np.eye(2), move]), cv2.INTER_NEAREST | cv2.WARP_INVERSE_MAP
    hidden = cv2.warpAffine(still, pose, still.shape[::-1], flags=flags, borderValue=(1,))
    vectors, returns = (part.view(np.complex64)[..., 0] for part in (flow.copy(), opposite))
    # Only where more of the same slides in behind it, and its own vector does not lead there and back.
    followed = cv2.inRange(opposite, -move - _SAME_MOVE, -move + _SAME_MOVE)
    rows, columns = np.divmod(np.flatnonzero(np.logical_and(hidden, followed)), still.shape[1])
    own = vectors[rows, columns]
    y, x = np.rint(rows + own.imag).astype(int), np.rint(columns + own.real).astype(int)
    ends = np.ravel_multi_index((y, x), still.shape, mode="clip")
    is_lost = (ends != y * still.shape[1] + x) | (np.abs(own + returns.flat[ends]) > _SAME_MOVE)
    vectors[rows[is_lost], columns[is_lost]] = complex(*move)
    return vectors[..., None].view(np.float32)
