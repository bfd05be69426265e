"""Block matching, for objects that move further than their own size, which a coarse-to-fine flow misses.

Where the flow explains a block badly, every displacement within a radius is tried. A match replaces the flow
only if it is better, has no close rival, and is found again when searched for backwards.
"""

import cv2
import numpy as np
from jaxtyping import Bool, Float, Int, UInt8
from numpy.lib.stride_tricks import sliding_window_view

Grey = UInt8[np.ndarray, "h w"]
Flow = Float[np.ndarray, "h w 2"]
Corners = Int[np.ndarray, "n 2"]
"""The row and column of each block's top left pixel."""

_BLOCK, _STRIDE = 8, 4
_MOST_SEARCHED, _SPARSE_SHARE = 1 / 6, 1 / 16
"""The share of blocks."""
# Errors are mean absolute differences, in 8-bit levels.
_SUSPECT_ERROR = 8
_ERROR_PER_PIXEL_MOVED = 0.15
_MARGIN = 0.9
"""A match's error must be under this share of the flow's and of its rival's."""
_STRAIGHT = 0.15
_NEAR = 2
"""Displacements this many pixels apart count as the same."""
# Fine patterns alias in a shrunken picture, and then differ even under the right flow.
_SMOOTHING = 0.7


def match_blocks(first: Grey, last: Grey, flow: Flow, radius: int, is_sparse: bool = False) -> Flow:
    """`is_sparse` searches for fewer blocks, and for no straight edge, along which any move matches."""
    first, last = (cv2.GaussianBlur(image, (0, 0), _SMOOTHING) for image in (first, last))
    corners, errors = _suspects(first, last, flow)
    if is_sparse:
        kept = np.flatnonzero(~_is_straight(first)[*corners.T])[
            : int(_SPARSE_SHARE * first.size / _STRIDE**2)
        ]
        corners, errors = corners[kept], errors[kept]
    if not len(corners):
        return flow
    found, error, rival_error = _search(first, last, corners, radius)
    better = (error < _MARGIN * (errors - 1)) & (error <= _MARGIN * rival_error)
    corners, found = corners[better], found[better]
    mutual = np.abs(_search(last, first, found, radius)[0] - corners).max(axis=1) <= _NEAR
    flow = flow.copy()
    # Whole blocks first, then their middles, so that a pixel goes to the nearest of those that overlap it.
    for inset in (0, (_BLOCK - _STRIDE) // 2):
        for start, end in zip(corners[mutual], found[mutual], strict=True):
            (top, left), (bottom, right) = start + inset, start + _BLOCK - inset
            flow[top:bottom, left:right] = (end - start)[::-1]
    return flow


def _suspects(first: Grey, last: Grey, flow: Flow) -> tuple[Corners, Float[np.ndarray, " n"]]:
    """The blocks that the flow explains worst, and their errors."""
    rows, columns = np.indices(first.shape, np.float32)
    x, y = columns + flow[..., 0], rows + flow[..., 1]
    difference = cv2.absdiff(first, cv2.remap(last, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE))
    means = cv2.boxFilter(difference, cv2.CV_32F, (_BLOCK, _BLOCK), anchor=(0, 0))
    errors = means[: 1 - _BLOCK : _STRIDE, : 1 - _BLOCK : _STRIDE]
    worst = np.argsort(-errors, axis=None, kind="stable")[: int(_MOST_SEARCHED * errors.size)]
    worst = worst[errors.flat[worst] > _SUSPECT_ERROR]
    return _STRIDE * np.stack(np.unravel_index(worst, errors.shape), axis=1), errors.flat[worst]


def _is_straight(picture: Grey) -> Bool[np.ndarray, "h w"]:
    """For the block at each corner, by the determinant and the trace of its structure tensor."""
    x, y = (cv2.Sobel(picture, cv2.CV_32F, *order) for order in ((1, 0), (0, 1)))
    xx, xy, yy = (cv2.boxFilter(part, -1, (_BLOCK, _BLOCK), anchor=(0, 0)) for part in (x * x, x * y, y * y))
    return xx * yy - xy * xy < _STRAIGHT * np.square(xx + yy)


def _search(
    source: Grey, target: Grey, corners: Corners, radius: int
) -> tuple[Corners, np.ndarray, np.ndarray]:
    """Where each block matches best, its error there, and its least error anywhere not near there."""

    def windows(image: Grey, side: int) -> Int[np.ndarray, "side side n"]:
        return np.moveaxis(sliding_window_view(image, (side, side))[*corners.T], 0, -1).astype(np.int16, "C")

    blocks = windows(source, _BLOCK)
    areas = windows(np.pad(target, radius, mode="edge"), _BLOCK + 2 * radius)
    steps = np.arange(-radius, radius + 1)
    side = len(steps)
    distances = np.hypot(steps[:, None], steps)[..., None].repeat(len(corners), axis=-1)
    sums = (_ERROR_PER_PIXEL_MOVED * _BLOCK**2 * distances).astype(np.int16)
    # A row of the blocks at a time: with smaller steps, threads keep handing over the interpreter lock.
    shifted = np.moveaxis(sliding_window_view(areas, side, axis=1), -1, 2)
    for row in range(_BLOCK):
        difference = shifted[row : row + side] - blocks[row, :, None]
        sums += np.abs(difference, out=difference).sum(axis=1, dtype=np.int16)

    moves = steps[np.stack(np.divmod(sums.reshape(side * side, len(corners)).argmin(axis=0), side))]
    far_down, far_across = np.abs(steps[:, None] - moves[:, None]) > _NEAR
    rivals = np.where(far_down[:, None] | far_across, sums, np.iinfo(np.int16).max)
    found = np.clip(corners + moves.T, 0, np.subtract(target.shape, _BLOCK))
    return found, sums.min(axis=(0, 1)) / _BLOCK**2, rivals.min(axis=(0, 1)) / _BLOCK**2
