"""Frames and videos of any size and length, made from one source clip."""

import itertools
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import av
import cv2
import numpy as np

from jaxvfi.images import write_image

_SOURCE_FRAMES = 101


@dataclass(frozen=True)
class Footage:
    source: Path
    folder: Path
    """Where made files are kept."""
    width: int
    height: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height}"

    def pair(self) -> list[np.ndarray]:
        return [self._resized(frame) for frame in itertools.islice(_decode(self.source, "rgb24"), 0, 3, 2)]

    def images(self) -> list[Path]:
        paths = [self.folder / f"{self}-{index}.png" for index in range(2)]
        for path, frame in zip(paths, self.pair(), strict=True):
            write_image(path, frame)
        return paths

    def video(self, count: int, step: int = 1) -> Path:
        """Every `step`th frame of the source, which plays forwards and backwards so that it has no cut."""
        path = self.folder / f"{self}-{count}-{step}.mp4"
        if not path.exists():
            size = self.width // 2 * 2, self.height // 2 * 2
            length = 2 * _SOURCE_FRAMES - 2
            filters = (
                f"trim=end_frame={_SOURCE_FRAMES},split[a][b];"
                "[b]trim=start_frame=1,reverse,trim=start_frame=1[r];"
                f"[a][r]concat,loop=-1:{length},settb=1/30,setpts=N,fps=30,framestep={step},"
                f"scale={size[0]}:{size[1]}"
            )
            encoding = ["-pix_fmt", "yuv420p", "-c:v", "libx264", "-crf", 12, "-preset", "ultrafast"]
            ffmpeg("-i", self.source, "-filter_complex", filters, "-frames:v", count, "-an", *encoding, path)
        return path

    def _resized(self, frame: np.ndarray) -> np.ndarray:
        method = cv2.INTER_AREA if frame.shape[1] > self.width else cv2.INTER_CUBIC
        return cv2.resize(frame, (self.width, self.height), interpolation=method)


def warp_inputs(footage: Footage) -> list[np.ndarray]:
    """Batches of one: an image, a smooth flow of some ten pixels, and a gradient to pass back."""
    image, other = (frame / np.float32(255) for frame in footage.pair())
    coarse = np.random.default_rng(0).normal(0, 10, (9, 16, 2)).astype(np.float32)
    return [image[None], cv2.resize(coarse, (footage.width, footage.height))[None], other[None]]


def ffmpeg(*arguments: object) -> None:
    subprocess.run(["ffmpeg", "-v", "error", "-nostdin", "-y", *map(str, arguments)], check=True)


def dropped_frame_psnr(doubled: Path, truth: Path) -> float:
    """The mean over the odd frames, on the stored YUV samples."""
    pairs = zip(_decode(doubled, "yuv420p"), _decode(truth, "yuv420p"), strict=False)
    return float(np.mean([min(cv2.PSNR(*pair), 60) for pair in itertools.islice(pairs, 1, None, 2)]))


def _decode(path: Path, layout: str) -> Iterator[np.ndarray]:
    with av.open(path) as container:
        for frame in container.decode(video=0):
            yield frame.to_ndarray(format=layout)
