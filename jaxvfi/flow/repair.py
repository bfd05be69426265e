"""Putting matched moves into a pair of flows, wherever they explain the pictures clearly better."""

import cv2
import numpy as np
from jaxtyping import Float, UInt8

from jaxvfi.flow.matching import Picture, Proposal, propose_moves

Flow = Float[np.ndarray, "h w 2"]
_Box = tuple[slice, slice]

_NARROW, _WIDE = (3, 3), (13, 13)
_NARROW_SHARE, _WIDE_SHARE, _NOISE = 0.9, 0.8, 4.0
"""In such a window, a move's error must be under this share of the flow's, by this many 8-bit levels."""
_CLEARLY = 6
"""The same margin for a vector of the other direction, which no vote supports."""
_NEAR = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (21, 21))
_MARGIN, _MARGIN_PER_POINT = 10, 4
"""How far beyond the points that voted for it a move is tried."""


def repair_flows(
    first: UInt8[np.ndarray, "h w"], last: UInt8[np.ndarray, "h w"], forward: Flow, backward: Flow, reach: int
) -> tuple[Flow, Flow]:
    """The flows between two pictures, with the moves of up to `reach` pixels that they had missed."""
    start, end = first.astype(np.float32), last.astype(np.float32)
    there, back = _Direction(start, end, forward), _Direction(end, start, backward)
    there.learn_from(back)
    back.learn_from(there)
    residuals = there.residual(), back.residual()
    for proposal in propose_moves(start, end, there.explained, residuals, reach):
        _try(proposal, there, back)
    return there.flow, back.flow


class _Direction:
    """One flow, and its error at each pixel."""

    def __init__(self, source: Picture, target: Picture, flow: Flow) -> None:
        self.source, self.flow = source, flow.copy()
        rows, columns = (np.arange(side, dtype=np.float32) for side in source.shape)
        x, y = flow[..., 0] + columns, flow[..., 1] + rows[:, None]
        self._ends = x, y
        self._contrast = cv2.morphologyEx(source, cv2.MORPH_GRADIENT, np.ones((5, 5), np.uint8))
        self.explained = cv2.remap(target, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
        # What leaves the picture has no match to find.
        self._stays = (x >= 0) & (x <= columns[-1]) & (y >= 0) & (y <= rows[-1])
        self._error = cv2.absdiff(source, self.explained) * self._stays
        self._vectors = self.flow.view(np.complex64)[..., 0]

    def residual(self) -> Picture:
        return cv2.GaussianBlur(self._error, _NARROW, 0)

    def learn_from(self, other: "_Direction") -> None:
        """Turn round the other direction's good vectors where they end on something unexplained."""
        wanting = cv2.remap(np.minimum(self.residual(), self._contrast), *other._ends, cv2.INTER_NEAREST)
        offered = cv2.GaussianBlur(other._error, _NARROW, 0)
        starts = np.flatnonzero(
            (_NARROW_SHARE * wanting > offered + _CLEARLY) & other._stays & (other._contrast > wanting / 2)
        )
        x, y = (np.rint(axis.flat[starts]).astype(int) for axis in other._ends)
        ends = np.ravel_multi_index((y, x), offered.shape, mode="clip")
        self._vectors.flat[ends], self._error.flat[ends] = (
            -other._vectors.flat[starts],
            other._error.flat[starts],
        )

    def gains(self, box: _Box, error: Picture, near: np.ndarray) -> np.ndarray:
        """A narrow window decides where `near`, and a wide one, which chance seldom satisfies, anywhere."""
        narrow = cv2.GaussianBlur(cv2.addWeighted(self._error[box], _NARROW_SHARE, error, -1, 0), _NARROW, 0)
        wide = cv2.blur(cv2.addWeighted(self._error[box], _WIDE_SHARE, error, -1, 0), _WIDE)
        return (near & (narrow > _NOISE)) | ((wide > _NOISE / 4) & (narrow > -_NOISE))

    def agrees(self, box: _Box, move: complex) -> np.ndarray:
        return np.abs(self._vectors[box] - move) < 1

    def adopt(self, box: _Box, move: complex, error: Picture, where: np.ndarray) -> None:
        # Understated, so that a later move, which has fewer votes, does not break this one up.
        np.copyto(self._error[box], 0.6 * error, where=where)
        np.copyto(self._vectors[box], move, where=where)


def _try(proposal: Proposal, there: _Direction, back: _Direction) -> None:
    """Both ends must want the move. Covered ground would take any that leads to ground like itself."""
    move, points = proposal
    shape, step = np.array(there.source.shape), np.rint(move[::-1]).astype(int)
    margin = _MARGIN + _MARGIN_PER_POINT * len(points)
    low = np.maximum(points.min(axis=0) - margin, np.maximum(-step, 0))
    high = np.minimum(points.max(axis=0) + margin + 1, shape - np.maximum(step, 0))
    if (high <= low).any():
        return
    start, end = (np.s_[low[0] + y : high[0] + y, low[1] + x : high[1] + x] for y, x in ((0, 0), step))
    moved = cv2.getRectSubPix(
        back.source, (high - low)[::-1].tolist(), ((low + high - 1)[::-1] / 2 + move).tolist()
    )
    error = cv2.absdiff(there.source[start], moved)
    marks = np.zeros(error.shape, np.uint8)
    marks[*(np.clip(points, low, high - 1) - low).T] = 1
    near, vector = cv2.dilate(marks, _NEAR).view(bool), complex(*move)
    onward, backward = there.gains(start, error, near), back.gains(end, error, near)
    there.adopt(start, vector, error, onward & (backward | back.agrees(end, -vector)))
    back.adopt(end, -vector, error, backward & (onward | there.agrees(start, vector)))
