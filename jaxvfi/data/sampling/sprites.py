"""The pictures that generated scenes are made of. Each is a uint8 square, RGB or RGBA."""

import string
from collections.abc import Sequence

import cv2
import numpy as np

Rng = np.random.Generator

_LETTERS = list(string.ascii_letters + string.digits + "  ")
_PROSE = list(3 * "etaoinsrhl " + string.ascii_lowercase + "  .,TA10")


def log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def patch(rng: Rng, textures: Sequence[np.ndarray], side: int) -> np.ndarray:
    """A square of some texture, recoloured, and usually shrunk, which hides its compression."""
    texture = textures[int(rng.integers(len(textures)))]
    taken = min(int(side * rng.uniform(1, 2.5)), *texture.shape[:2])
    top, left = (rng.integers(extent - taken + 1) for extent in texture.shape[:2])
    piece = cv2.resize(texture[top : top + taken, left : left + taken], (side, side))
    if rng.random() < 0.15:
        piece = _repeating(rng, piece)
    gains = np.eye(3)[rng.permutation(3)] * rng.uniform(0.6, 1.3) * rng.uniform(0.85, 1.15, 3)
    return cv2.transform(piece, np.column_stack([gains, np.full(3, rng.uniform(-25, 25))]))


def _repeating(rng: Rng, piece: np.ndarray) -> np.ndarray:
    """Stripes or tiles, like a fence, on which a wrong motion matches as well as the right one."""
    side = len(piece)
    cell = cv2.resize(piece, tuple(rng.integers(3, 24, 2).tolist()), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        cell = cell[:, :1]
    cell[: rng.integers(1, 3)] = rng.integers(256)
    pose = cv2.getRotationMatrix2D((0, 0), rng.choice([0, 90]) + rng.normal(0, 10), rng.uniform(1, 1.5))
    pattern = cv2.warpAffine(cell, pose, (side, side), borderMode=cv2.BORDER_WRAP)
    share = rng.uniform(0.5, 0.95)
    return cv2.addWeighted(pattern, share, piece, 1 - share, 0)


def outline(rng: Rng, side: int) -> np.ndarray:
    """The alpha of a body, a body with limbs, a few thin rods, or lettering."""
    alpha: np.ndarray = np.zeros((side, side), np.uint8)
    shape = rng.choice(["body", "limbs", "rods", "text"], p=[0.45, 0.3, 0.17, 0.08])
    if shape in ("body", "limbs"):
        corners = rng.integers(3, 14)
        angles = np.sort(rng.uniform(0, 2 * np.pi, corners))
        radii = rng.uniform(0.4, 1, corners) * side * (0.45 if shape == "body" else 0.2)
        points = side / 2 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        cv2.fillPoly(alpha, [points.astype(np.int32)], 255)
        rounded = cv2.blur(alpha, (int(rng.integers(1, side // 8 + 2)),) * 2)
        alpha = cv2.GaussianBlur(np.where(rounded > 127, 255, 0).astype(np.uint8), (3, 3), 0.6)
    if shape in ("limbs", "rods"):
        for _ in range(rng.integers(1, 6)):
            joints = (rng.uniform(0.08, 0.92, (3, 2)) * side).astype(np.int32)
            if shape == "limbs":
                joints[0] = side // 2
            thickness = rng.integers(1, 4) if shape == "rods" else rng.integers(3, side // 9 + 4)
            cv2.polylines(alpha, [joints], False, 255, int(thickness), cv2.LINE_AA)
    if shape == "text":
        _write(rng, alpha, 1.1)
    return cv2.rectangle(alpha, (0, 0), (side - 1, side - 1), 0, 4)


def _write(rng: Rng, alpha: np.ndarray, largest: float) -> None:
    for _ in range(rng.integers(1, 5)):
        words = "".join(rng.choice(_LETTERS, rng.integers(3, 20)))
        left, bottom = (rng.uniform([0, 0.1], [0.6, 1]) * len(alpha)).astype(int)
        font, thickness = int(rng.integers(5)), int(rng.integers(1, 3))
        scale = log_uniform(rng, 0.35, largest)
        cv2.putText(alpha, words, (left, bottom), font, scale, 255, thickness, cv2.LINE_AA)


def overlay(rng: Rng, size: int) -> np.ndarray:
    """Captions, bars and rings in one colour, which stay still. Some have a rim, or are translucent."""
    alpha: np.ndarray = np.zeros((size, size), np.uint8)
    for _ in range(rng.integers(1, 4)):
        _write(rng, alpha, 2.2)
    for _ in range(rng.integers(4)):
        start, thickness = rng.integers(size), round(log_uniform(rng, 1, rng.choice([4, 24])))
        extent = slice(*np.sort(rng.integers(size, size=2))) if rng.random() < 0.5 else slice(None)
        (alpha if rng.random() < 0.5 else alpha.T)[start : start + thickness, extent] = 255
    if rng.random() < 0.3:
        x, y, radius = (rng.random(3) * [size, size, size / 3]).astype(int)
        cv2.circle(alpha, (x, y), radius, 255, int(rng.integers(1, 4)), cv2.LINE_AA)
    if rng.random() < 0.3:
        alpha = np.where(alpha > 127, 255, 0).astype(np.uint8)
    colour = rng.integers(0, 256, 3) if rng.random() < 0.4 else np.full(3, rng.choice([0, 255, 255]))
    picture = np.broadcast_to(colour, (size, size, 3))
    if rng.random() < 0.3:
        picture = picture * (alpha[..., None] / 255)
        alpha = cv2.dilate(alpha, np.ones((3, 3)), iterations=int(rng.integers(1, 3)))
    opacity = rng.uniform(0.4, 0.9) if rng.random() < 0.12 else 1
    return np.dstack([picture, opacity * alpha]).astype(np.uint8)


def subtitles(rng: Rng, size: int) -> np.ndarray:
    """Whole lines of text, far apart."""
    alpha: np.ndarray = np.zeros((size, size), np.uint8)
    scale, font, thickness = log_uniform(rng, 0.5, 1.6), int(rng.integers(5)), int(rng.integers(1, 4))
    for bottom in range(rng.integers(20, 90), size, rng.integers(70, 130)):
        words = "".join(rng.choice(_LETTERS, 40))
        cv2.putText(
            alpha, words, (int(rng.integers(-20, 60)), bottom), font, scale, 255, thickness, cv2.LINE_AA
        )
    if rng.random() < 0.3:
        alpha = np.where(alpha > 127, 255, 0).astype(np.uint8)
    ink = colour(rng) if rng.random() < 0.4 else [255] * 3
    return np.dstack([np.full((size, size, 3), ink, np.uint8), alpha])


def colour(rng: Rng) -> list[int]:
    """Any colour, or a light or a dark one."""
    low, high = ((0, 256), (200, 256), (0, 60))[rng.choice(3, p=[0.4, 0.35, 0.25])]
    return list(rng.integers(low, high, 3).tolist())


def flat(rng: Rng, side: int) -> np.ndarray:
    return np.full((side, side, 3), colour(rng), np.uint8)


def projectile(rng: Rng, textures: Sequence[np.ndarray]) -> np.ndarray:
    """A small round or ragged thing, or a long thin one, plain or with some texture."""
    is_rod = rng.random() < 0.35
    side = int(log_uniform(rng, 60, 300) if is_rod else 10 + log_uniform(rng, 8, 56))
    alpha: np.ndarray = np.zeros((side, side), np.uint8)
    middle, angle = side // 2, rng.uniform(0, np.pi)
    if is_rod:
        arm = (middle - 10) * np.array([np.cos(angle), np.sin(angle)])
        joints = middle + np.array([-arm, rng.normal(0, 0.08 * side, 2) * (rng.random() < 0.3), arm])
        cv2.polylines(
            alpha, [joints.astype(np.int32)], False, 255, round(log_uniform(rng, 2, 14)), cv2.LINE_AA
        )
    elif rng.random() < 0.6:
        axes = middle - 5, round((middle - 5) * min(1, rng.uniform(0.4, 1.6)))
        cv2.ellipse(alpha, (middle, middle), axes, np.degrees(angle), 0, 360, 255, -1, cv2.LINE_AA)
    else:
        alpha = outline(rng, side + 12)[6:-6, 6:-6]
    share = rng.choice([0, rng.random()])
    return np.dstack(
        [cv2.addWeighted(patch(rng, textures, side), share, flat(rng, side), 1 - share, 0), alpha]
    )


def drawn(rng: Rng, side: int) -> np.ndarray:
    """A figure in flat colour inside a dark line, as in a cartoon."""
    alpha = outline(rng, side)
    rim = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * int(rng.integers(1, 5)) + 1,) * 2)
    share = alpha[..., None] / 255
    picture = share * colour(rng) + (1 - share) * rng.integers(50)
    return np.dstack([picture.astype(np.uint8), cv2.dilate(alpha, rim)])


def page(rng: Rng, textures: Sequence[np.ndarray], side: int) -> np.ndarray:
    """Evenly spaced lines of text, and now and then a picture or rules between them."""
    sheet = np.full((side, side, 3), rng.integers(215, 256), np.uint8)
    scale, font, ruled = log_uniform(rng, 0.35, 1.1), int(rng.integers(5)), rng.random() < 0.15
    ink, thickness = rng.integers(90, size=3).tolist(), 1 + int(scale > 0.7 and rng.random() < 0.5)
    for bottom in range(10, side, int(scale * rng.uniform(30, 55))):
        words = "".join(rng.choice(_PROSE, int(side / scale / rng.uniform(8, 24))))
        cv2.putText(sheet, words, (int(rng.integers(30)), bottom), font, scale, ink, thickness, cv2.LINE_AA)
        if ruled:
            sheet[bottom + 5 : bottom + 6] = 160
    if rng.random() < 0.3:
        inset = int(side * rng.uniform(0.15, 0.4))
        top, left = rng.integers(side - inset, size=2)
        sheet[top : top + inset, left : left + inset] = patch(rng, textures, inset)
    return 255 - sheet if rng.random() < 0.3 else sheet


def panels(rng: Rng, textures: Sequence[np.ndarray], size: int) -> np.ndarray:
    """Bars along some sides, such as a window's, a letterbox or a ticker's."""
    picture = np.zeros((size, size, 4), np.uint8)
    for turns in rng.permutation(4)[: rng.integers(1, 4)]:
        depth = int(size * rng.uniform(0.08, 0.4))
        bar = np.rot90(picture, turns)[:depth]
        bar[..., :3] = (flat(rng, size) if rng.random() < 0.6 else patch(rng, textures, size))[:depth]
        bar[..., 3] = 255
    return picture
