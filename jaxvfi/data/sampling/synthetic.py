"""Generated scenes: layers, each in its own motion, seen through a camera."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from jaxvfi.data.sampling import sprites
from jaxvfi.data.sampling.sprites import Rng, log_uniform

_Textures = Sequence[np.ndarray]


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

    def paint(self, frame: np.ndarray, time: float) -> None:
        pose = self.pose + (time - 0.5) * self.change
        pose[:, 2] += 4 * time * (1 - time) * self.swerve
        if self.picture.shape[2] == 3:
            cv2.warpAffine(self.picture, pose, frame.shape[:2], frame, cv2.INTER_CUBIC, cv2.BORDER_REFLECT)
            return
        side = len(self.picture)
        corners = np.clip(pose @ [[0, side, 0, side], [0, 0, side, side], [1] * 4], 0, len(frame)).astype(int)
        (left, top), (right, bottom) = corners.min(axis=1), corners.max(axis=1)
        if left < right and top < bottom:
            pose[:, 2] -= left, top
            picture = cv2.warpAffine(self.picture, pose, (right - left, bottom - top), flags=cv2.INTER_CUBIC)
            alpha, behind = picture[..., 3] * np.float32(1 / 255), frame[top:bottom, left:right]
            behind[:] = cv2.blendLinear(cv2.cvtColor(picture, cv2.COLOR_RGBA2RGB), behind, alpha, 1 - alpha)


def render_scene(rng: Rng, textures: _Textures, size: int, t: float) -> np.ndarray:
    """uint8 (3, size, size, 3): the scene at times 0, t and 1. `textures` are RGB pictures of any size."""
    stage = (_crowd, _throws, _screen, _titles, _cartoon)[rng.choice(5, p=[0.28, 0.36, 0.18, 0.13, 0.05])]
    layers = stage(rng, textures, size)
    layers += [_still(sprites.overlay(rng, size)) for _ in range(rng.choice(3, p=[0.65, 0.25, 0.1]))]
    times, frames = (0, t, 1), np.empty((3, size, size, 3), np.uint8)
    for frame, time in zip(frames, times, strict=True):
        for layer in layers:
            layer.paint(frame, time)
    return (
        frames
        if stage in (_screen, _titles, _cartoon) and rng.random() < 0.6
        else _through_camera(rng, frames, times)
    )


def _crowd(rng: Rng, textures: _Textures, size: int) -> list[_Layer]:
    """Textured bodies that cover each other."""
    reach, shutter = log_uniform(rng, 3, 56), _shutter(rng)
    camera = _velocity(rng, reach) * (rng.random() < 0.75)
    layers = [_ground(rng, sprites.patch(rng, textures, size + 64), size, camera, shutter)]
    for _ in range(rng.integers(8)):
        side = int(size * rng.uniform(0.2, 0.8))
        picture = np.dstack([sprites.patch(rng, textures, side), sprites.outline(rng, side)])
        velocity = camera * rng.choice([0, 1, rng.uniform(1, 2)]) + _velocity(rng, reach)
        layers.append(_moving(rng, picture, rng.uniform(0, size, 2), velocity, 0.5 * reach, shutter))
    return layers


def _throws(rng: Rng, textures: _Textures, size: int) -> list[_Layer]:
    """Small and thin things that move further than their own size."""
    shutter, camera = _shutter(rng), _velocity(rng, log_uniform(rng, 2, 24)) * (rng.random() < 0.75)
    layers = [_ground(rng, sprites.patch(rng, textures, size + 64), size, camera, shutter)]
    for _ in range(rng.integers(2, 9)):
        angle, speed = rng.uniform(0, 2 * np.pi), log_uniform(rng, 12, 110)
        velocity, strain = speed * np.array([np.cos(angle), np.sin(angle)]), 3 * (rng.random() < 0.5)
        centre = rng.uniform(0.1, 0.9, 2) * size
        layers.append(_moving(rng, sprites.projectile(rng, textures), centre, velocity, strain, shutter))
    return layers


def _screen(rng: Rng, textures: _Textures, size: int) -> list[_Layer]:
    """A page that scrolls by whole pixels, usually under bars that stay."""
    margin, step = 40, round(log_uniform(rng, 2, 38)) * np.eye(2)[int(rng.random() < 0.85)]
    pose, change = np.column_stack([np.eye(2), [-margin] * 2]), np.column_stack([np.zeros((2, 2)), 2 * step])
    sheet = _Layer(sprites.page(rng, textures, size + 2 * margin), pose, change, np.zeros(2))
    return [sheet, _still(sprites.panels(rng, textures, size))] if rng.random() < 0.8 else [sheet]


def _titles(rng: Rng, textures: _Textures, size: int) -> list[_Layer]:
    """Text that stays over a pan along its lines, where each stroke may land on the next."""
    camera = log_uniform(rng, 4, 32) * np.array([1, rng.normal(0, 0.05)])
    ground = _ground(rng, sprites.patch(rng, textures, size + 64), size, camera, 0)
    return [ground, _still(sprites.subtitles(rng, size))]


def _cartoon(rng: Rng, textures: _Textures, size: int) -> list[_Layer]:
    """Outlined figures, with nothing to match inside them or behind them."""
    reach, layers = log_uniform(rng, 10, 80), [_still(sprites.flat(rng, size))]
    for _ in range(rng.integers(1, 5)):
        picture, velocity = sprites.drawn(rng, int(size * rng.uniform(0.3, 0.9))), _velocity(rng, reach)
        strain = 0.3 * reach * (rng.random() < 0.5)
        layers.append(_moving(rng, picture, rng.uniform(0.1, 0.9, 2) * size, velocity, strain, 0))
    return layers


def _shutter(rng: Rng) -> float:
    return rng.uniform(0.1, 0.5) if rng.random() < 0.4 else 0.0


def _still(picture: np.ndarray) -> _Layer:
    return _Layer(picture, np.eye(2, 3), np.zeros((2, 3)), np.zeros(2))


def _ground(rng: Rng, picture: np.ndarray, size: int, camera: np.ndarray, shutter: float) -> _Layer:
    return _moving(rng, picture, np.full(2, size / 2), camera, 0.4 * float(np.hypot(*camera)), shutter)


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


def _through_camera(rng: Rng, frames: np.ndarray, times: Sequence[float]) -> np.ndarray:
    """Changing exposure, sensor noise and compression."""
    fade = rng.normal(0, 0.06) * (rng.random() < 0.25)
    noise = log_uniform(rng, 0.5, 7) * (rng.random() < 0.4)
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
