"""How stored pictures are turned for display."""

from dataclasses import dataclass

import av
import numpy as np

from jaxvfi.video.pixels.side_data import side_data


@dataclass(frozen=True)
class Orientation:
    matrix: tuple[int, ...] = ()
    """FFmpeg's display matrix, row by row; empty for none."""

    @classmethod
    def of(cls, frame: av.VideoFrame) -> "Orientation":
        stored = side_data(frame).get("DISPLAYMATRIX")
        return cls(tuple(np.frombuffer(stored, np.int32).tolist())) if stored else cls()

    @property
    def swaps_sides(self) -> bool:
        return bool(self.matrix) and abs(self.matrix[1]) > abs(self.matrix[0])

    def upright(self, plane: np.ndarray) -> np.ndarray:
        """The plane as it is displayed, to the nearest quarter turn."""
        if not self.matrix:
            return plane
        # A stored point (x, y) is shown at (a x + c y, b x + d y).
        a, b, _, c, d = self.matrix[:5]
        plane, across, down = (plane.swapaxes(0, 1), c, b) if self.swaps_sides else (plane, a, d)
        return np.ascontiguousarray(plane[:: -1 if down < 0 else 1, :: -1 if across < 0 else 1])
