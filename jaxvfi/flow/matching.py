"""Wide-range patch matching on a flow's residual.

A coarse-to-fine flow loses things that move further than their own size, and can lock on to a repeating
pattern a period off. Both leave a residual in each frame. Patches of the one residual are compared with
those of the other, and the displacements that many patches agree on are proposed.
"""

from typing import NamedTuple

import cv2
import numpy as np
from jaxtyping import Float, Int
from numpy.lib.stride_tricks import sliding_window_view

Picture = Float[np.ndarray, "h w"]
Points = Int[np.ndarray, "n 2"]
"""Rows and columns."""

_RADIUS = 3
_SEED_CELL = 4
_MOST_SEEDS, _MOST_TARGETS, _MOST_PROPOSALS = 128, 2048, 12
# Residuals and errors are in 8-bit levels.
_LEAST_RESIDUAL = 8
_LIKENESS = 20
"""Pixels within about this of a patch's centre are taken to move with it."""
_SURROUND_WEIGHT = 0.1
_NOISE = 3
_LEAST_VOTES = 4
_USUAL_MOVE, _USUAL_SLIDE = 4, 4
"""Longer moves get fewer votes, above all along a straight edge, where any would match."""
# BLAS hands larger products to threads that keep spinning afterwards, on the cores that the network needs.
_BLOCK = (32, 64)

_OFFSETS = np.arange(-_RADIUS, _RADIUS + 1)
_FALLOFF = np.exp(-(_OFFSETS[:, None] ** 2 + _OFFSETS**2) / 12).ravel().astype(np.float32)


class Proposal(NamedTuple):
    move: Float[np.ndarray, " 2"]
    """(x, y), from the first picture to the last."""
    points: Points
    """The patches of the first picture that voted for it."""


def propose_moves(
    first: Picture, last: Picture, explained: Picture, residuals: tuple[Picture, Picture], reach: int
) -> list[Proposal]:
    """The best supported first. `explained` is `last` warped by the flow, and `residuals` each frame's."""
    # Covered ground is unexplained too, but a thing that has moved also stands out in its own frame.
    interest = [
        np.minimum(residual, cv2.morphologyEx(picture, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8)))
        for picture, residual in zip((first, last), residuals, strict=True)
    ]
    seeds, targets = _seeds(interest[0]), _worst(interest[1], _MOST_TARGETS)
    if not (len(seeds) and len(targets)):
        return []
    own, others = _patches(first, seeds), _patches(last, targets)
    weights = _support(own)
    # A flat patch matches any other, such as the ground that a thing covers matches the ground that it left.
    contrast = _error(weights, own, (weights * own).sum(axis=1, keepdims=True))
    present = _error(weights, own, _patches(explained, seeds))
    worst_allowed = np.minimum(0.7 * present, 0.85 * contrast)
    seed, target, error = _matches(weights, own, others, worst_allowed)
    moves = targets[target] - seeds[seed]
    lengths = np.hypot(*moves.T)
    sliding = (moves[:, ::-1] * _along_edges(weights, own)[seed]).sum(axis=1)
    oddness = np.sqrt(1 + lengths / _USUAL_MOVE) * (1 + np.square(sliding / _USUAL_SLIDE))
    votes = np.where(lengths <= reach, (worst_allowed[seed] - error) / oddness, 0)
    return [
        Proposal(
            moves[group[0], ::-1] + _fraction(weights[seed[group]], own[seed[group]], others[target[group]]),
            seeds[seed[group]],
        )
        for group in _elect(seed, moves, votes, reach)
    ]


def _worst(residual: Picture, count: int) -> Points:
    (places,) = np.nonzero(residual.ravel() > _LEAST_RESIDUAL)
    if len(places) > count:
        places = np.sort(places[np.argpartition(residual.ravel()[places], -count)[-count:]])
    return np.stack(np.divmod(places, residual.shape[1]), axis=1)


def _seeds(residual: Picture) -> Points:
    """The worst explained pixel of each of the worst cells."""
    rows, columns = (side // _SEED_CELL for side in residual.shape)
    peaks = cv2.dilate(residual, np.ones((_SEED_CELL, _SEED_CELL), np.uint8), anchor=(0, 0))
    corners = _SEED_CELL * _worst(peaks[::_SEED_CELL, ::_SEED_CELL][:rows, :columns], _MOST_SEEDS)
    if not len(corners):
        return corners
    cells = sliding_window_view(residual, (_SEED_CELL, _SEED_CELL))[*corners.T].reshape(len(corners), -1)
    return corners + np.stack(np.divmod(cells.argmax(axis=1), _SEED_CELL), axis=1)


def _patches(picture: Picture, points: Points) -> Float[np.ndarray, "n pixels"]:
    padded = cv2.copyMakeBorder(picture, _RADIUS, _RADIUS, _RADIUS, _RADIUS, cv2.BORDER_REPLICATE)
    return sliding_window_view(padded, (len(_OFFSETS),) * 2)[*points.T].reshape(len(points), -1)


def _support(patches: np.ndarray) -> np.ndarray:
    """Adaptive weights (Yoon and Kweon, 2006), since a small thing's ground differs between the frames."""
    alike = np.exp(-np.abs(patches - patches[:, [patches.shape[1] // 2]]) / _LIKENESS)
    weights = _FALLOFF * (_SURROUND_WEIGHT + alike)
    return weights / weights.sum(axis=1, keepdims=True)


def _error(weights: np.ndarray, patches: np.ndarray, others: np.ndarray) -> np.ndarray:
    return np.sqrt((weights * np.square(patches - others)).sum(axis=1))


def _matches(
    weights: np.ndarray, own: np.ndarray, others: np.ndarray, worst_allowed: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The seed, the target and the `_error` of each match that is allowed and near its seed's best."""
    own, others = own - 128, others - 128
    constant = (weights * own * own).sum(axis=1)
    products = _product(np.hstack([weights, -2 * weights * own]), np.hstack([others * others, others]))
    best = np.sqrt(np.maximum(products.min(axis=1) + constant, 0))
    limit = np.square(np.minimum(worst_allowed, 2.5 * best + _NOISE)) - constant
    seed, target = np.divmod(np.flatnonzero(products < limit[:, None]), len(others))
    return seed, target, np.sqrt(np.maximum(products[seed, target] + constant[seed], 0))


def _product(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """`left @ right.T`, in blocks."""
    rows, columns = (
        np.pad(part, ((0, -len(part) % size), (0, 0))).reshape(-1, size, part.shape[1])
        for part, size in zip((left, right), _BLOCK, strict=True)
    )
    result = np.empty((len(rows), _BLOCK[0], len(columns), _BLOCK[1]), np.float32)
    np.matmul(rows[:, None], np.ascontiguousarray(columns.swapaxes(1, 2)), out=result.swapaxes(1, 2))
    return result.reshape(len(rows) * _BLOCK[0], -1)[: len(left), : len(right)]


def _elect(seed: np.ndarray, moves: np.ndarray, votes: np.ndarray, reach: int) -> list[np.ndarray]:
    """The matches of the move with most votes; then the same among the seeds that it did not serve."""
    (matches,) = np.nonzero(votes > 0)
    ballots = (moves[:, 0] + reach) * (2 * reach + 1) + moves[:, 1] + reach
    served, groups = np.zeros(_MOST_SEEDS, bool), list[np.ndarray]()
    while len(matches) and len(groups) < _MOST_PROPOSALS:
        totals = np.bincount(ballots[matches], votes[matches])
        if totals[winner := totals.argmax()] < _LEAST_VOTES:
            break
        groups.append(matches[ballots[matches] == winner])
        served[seed[matches[np.abs(moves[matches] - moves[groups[-1][0]]).max(axis=1) <= 1]]] = True
        matches = matches[~served[seed[matches]]]
    return groups


def _slopes(patches: np.ndarray) -> Float[np.ndarray, "n 2 pixels"]:
    """Along x and y; 0 on the rim."""
    squares = patches.reshape(-1, len(_OFFSETS), len(_OFFSETS))
    slopes = np.zeros((len(squares), 2, *squares.shape[1:]), np.float32)
    slopes[:, 0, 1:-1, 1:-1] = squares[:, 1:-1, 2:] - squares[:, 1:-1, :-2]
    slopes[:, 1, 1:-1, 1:-1] = squares[:, 2:, 1:-1] - squares[:, :-2, 1:-1]
    return slopes.reshape(len(squares), 2, -1) / 2


def _along_edges(weights: np.ndarray, patches: np.ndarray) -> Float[np.ndarray, "n 2"]:
    """The direction in which a patch changes least: of length 1 for a straight edge, and 0 for a corner."""
    slopes = _slopes(patches)
    energies, directions = np.linalg.eigh((weights[:, None] * slopes) @ slopes.mT)
    return directions[..., 0] * np.maximum(1 - 5 * energies[:, :1] / (energies[:, 1:] + 1e-3), 0)


def _fraction(weights: np.ndarray, own: np.ndarray, others: np.ndarray) -> np.ndarray:
    """A Lucas-Kanade step (x, y) for all the patches together."""
    slopes = _slopes((own + others) / 2)
    weighted = weights[:, None] * slopes
    normal = (weighted @ slopes.mT).sum(axis=0)
    # The damping holds the step at zero along an edge.
    normal += (0.02 * normal.trace() + 1e-3) * np.eye(2)
    return np.clip(np.linalg.solve(normal, (weighted * (own - others)[:, None]).sum(axis=(0, 2))), -1, 1)
