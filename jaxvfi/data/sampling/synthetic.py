"""Generated scenes: textured layers, thin objects and text, each in its own motion."""

import string
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

Rng = np.random.Generator

_LETTERS = list(string.ascii_letters + string.digits + "  ")


@dataclass(frozen=True)
class _Layer:
    picture: np.ndarray
    """A uint8 square: RGB for the ground, RGBA for anything in front of it."""
    pose: np.ndarray
    """The 2x3 map from picture to scene at the middle time."""
    change: np.ndarray
    """What is added to `pose` from time 0 to time 1, so that each point moves uniformly."""
    swerve: np.ndarray
    """How far (x, y) the layer is from its uniform path at the middle time."""

    def at(self, time: float, size: int) -> np.ndarray:
        pose = self.pose + (time - 0.5) * self.change
        pose[:, 2] += 4 * time * (1 - time) * self.swerve
        border = cv2.BORDER_REFLECT if self.picture.shape[2] == 3 else cv2.BORDER_CONSTANT
        return cv2.warpAffine(self.picture, pose, (size, size), flags=cv2.INTER_CUBIC, borderMode=border)


def render_scene(rng: Rng, textures: Sequence[np.ndarray], size: int, t: float) -> np.ndarray:
    """uint8 (3, size, size, 3): the scene at times 0, t and 1. `textures` are RGB pictures of any size."""
    reach = _log_uniform(rng, 2, 40)
    camera = _velocity(rng, reach) if rng.random() < 0.75 else np.zeros(2)
    shutter = rng.uniform(0.1, 0.5) if rng.random() < 0.4 else 0.0
    ground = _patch(rng, textures, size + 64)
    layers = [_moving(rng, ground, np.full(2, size / 2), camera, 0.3 * reach * camera.any(), shutter)]
    for _ in range(rng.integers(1, 8)):
        side = int(size * rng.uniform(0.25, 0.9))
        picture = np.dstack([_patch(rng, textures, side), _outline(rng, side)])
        velocity = camera * rng.choice([0, 1, rng.uniform(1, 2)]) + _velocity(rng, reach)
        layers.append(_moving(rng, picture, rng.uniform(0, size, 2), velocity, 0.5 * reach, shutter))
    for _ in range(rng.choice(3, p=[0.5, 0.3, 0.2])):
        layers.append(_Layer(_overlay(rng, size), np.eye(2, 3), np.zeros((2, 3)), np.zeros(2)))
    times = (0, t, 1)
    return _through_camera(rng, [_composite(layers, time, size) for time in times], times)


def _composite(layers: list[_Layer], time: float, size: int) -> np.ndarray:
    frame = layers[0].at(time, size)
    for layer in layers[1:]:
        picture = layer.at(time, size)
        alpha = picture[..., 3] * np.float32(1 / 255)
        frame = cv2.blendLinear(cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), frame, alpha, 1 - alpha)
    return frame


def _log_uniform(rng: Rng, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _velocity(rng: Rng, reach: float) -> np.ndarray:
    # Cameras often pan or tilt, and text and fences repeat along the same two axes.
    angle = rng.integers(4) * np.pi / 2 + rng.uniform(-1, 1) * rng.choice([0.05, np.pi / 4], p=[0.35, 0.65])
    return reach * rng.uniform(0.1, 1) * np.array([np.cos(angle), np.sin(angle)])


def _moving(
    rng: Rng, picture: np.ndarray, centre: np.ndarray, velocity: np.ndarray, strain: float, shutter: float
) -> _Layer:
    """A layer whose rim moves about `strain` pixels against its centre, by turning, zooming and shearing."""
    side = len(picture)
    turn, zoom = rng.normal(0, 1, 2) * [1, 0.5]
    linear = (np.array([[zoom, -turn], [turn, zoom]]) + rng.normal(0, 0.3, (2, 2))) * rng.random()
    linear = np.clip(linear * strain / (side / 2), -0.4, 0.4)
    middle = np.full(2, side / 2)
    pose = np.column_stack([np.eye(2), centre - middle])
    change = np.column_stack([linear, velocity - linear @ middle])
    swerve = velocity * rng.normal(0, 0.015) * (rng.random() < 0.5)
    return _Layer(_blurred(rng, picture, shutter * velocity), pose, change, swerve)


def _blurred(rng: Rng, picture: np.ndarray, smear: np.ndarray) -> np.ndarray:
    """Out of focus now and then, and smeared along the way that it moves while the shutter is open."""
    if rng.random() < 0.25:
        picture = cv2.GaussianBlur(picture, (0, 0), rng.uniform(0.5, 1.8))
    dx, dy = np.clip(np.round(smear / 2), -5, 5).astype(int)
    if not (dx or dy):
        return picture
    kernel = np.zeros((2 * abs(dy) + 1, 2 * abs(dx) + 1), np.float32)
    cv2.line(kernel, (abs(dx) - dx, abs(dy) - dy), (abs(dx) + dx, abs(dy) + dy), 1)
    return cv2.filter2D(picture, -1, kernel / kernel.sum())


def _patch(rng: Rng, textures: Sequence[np.ndarray], side: int) -> np.ndarray:
    """A square of some texture, recoloured, and usually shrunk, which hides its compression."""
    texture = textures[int(rng.integers(len(textures)))]
    taken = min(int(side * rng.uniform(1, 2.5)), *texture.shape[:2])
    top, left = (rng.integers(extent - taken + 1) for extent in texture.shape[:2])
    patch = cv2.resize(texture[top : top + taken, left : left + taken], (side, side))
    if rng.random() < 0.15:
        patch = _repeating(rng, patch)
    gains = np.eye(3)[rng.permutation(3)] * rng.uniform(0.6, 1.3) * rng.uniform(0.85, 1.15, 3)
    return cv2.transform(patch, np.column_stack([gains, np.full(3, rng.uniform(-25, 25))]))


def _repeating(rng: Rng, patch: np.ndarray) -> np.ndarray:
    """Stripes or tiles, like a fence, on which a wrong motion matches as well as the right one."""
    side = len(patch)
    cell = cv2.resize(patch, tuple(rng.integers(3, 24, 2).tolist()), interpolation=cv2.INTER_AREA)
    if rng.random() < 0.5:
        cell = cell[:, :1]
    cell[: rng.integers(1, 3)] = rng.integers(256)
    pose = cv2.getRotationMatrix2D((0, 0), rng.choice([0, 90]) + rng.normal(0, 10), rng.uniform(1, 1.5))
    pattern = cv2.warpAffine(cell, pose, (side, side), borderMode=cv2.BORDER_WRAP)
    share = rng.uniform(0.5, 0.95)
    return cv2.addWeighted(pattern, share, patch, 1 - share, 0)


def _outline(rng: Rng, side: int) -> np.ndarray:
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
        scale = _log_uniform(rng, 0.35, largest)
        cv2.putText(alpha, words, (left, bottom), font, scale, 255, thickness, cv2.LINE_AA)


def _overlay(rng: Rng, size: int) -> np.ndarray:
    """Captions, bars and rings in one colour, which stay still. Some have a rim, or are translucent."""
    alpha: np.ndarray = np.zeros((size, size), np.uint8)
    for _ in range(rng.integers(1, 4)):
        _write(rng, alpha, 2.2)
    for _ in range(rng.integers(4)):
        start, thickness = rng.integers(size), round(_log_uniform(rng, 1, rng.choice([4, 24])))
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


def _through_camera(rng: Rng, frames: list[np.ndarray], times: Sequence[float]) -> np.ndarray:
    """Changing exposure, sensor noise and compression."""
    fade = rng.normal(0, 0.06) * (rng.random() < 0.25)
    noise = _log_uniform(rng, 0.5, 4) * (rng.random() < 0.4)
    quality = int(rng.integers(50, 96)) if rng.random() < 0.25 else None
    seen = []
    for frame, time in zip(frames, times, strict=True):
        exposed = frame * np.float32(1 + fade * (time - 0.5))
        if noise:
            exposed += noise * rng.standard_normal((*frame.shape[:2], 1), np.float32)
        frame = np.clip(exposed.round(), 0, 255).astype(np.uint8)
        if quality:
            packed = cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, quality])[1]
            frame = np.asarray(cv2.imdecode(packed, cv2.IMREAD_COLOR))
        seen.append(frame)
    return np.stack(seen)
