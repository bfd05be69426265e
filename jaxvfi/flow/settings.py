"""What a model asks of the host's optical flow."""

from dataclasses import dataclass, replace
from typing import Literal

from jaxvfi.errors import UserError


@dataclass(frozen=True)
class FlowSettings:
    method: Literal["farneback", "lucas_kanade", "dis"] = "dis"
    max_pixels: int = 0
    """Frames are halved until they have at most this many pixels; 0 sets no limit."""
    min_shrink: Literal[1, 2, 4] = 1
    """Frames are shrunk by at least this factor."""
    small_pixels: int = 0
    """Frames of more pixels than this are shrunk by at least twice `min_shrink`; 0 sets no limit."""
    dis_patch_stride: int = 4
    dis_descent_steps: int = 16
    dis_refinement_steps: int = 5
    large_patch_stride: int = 0
    """`dis_patch_stride` for frames of over `small_pixels`; 0 leaves it as it is."""
    large_descent_steps: int = 0
    """The same for `dis_descent_steps`."""
    dis_recovery_radius: int = 0
    """The radius of block matching for small, fast objects, in pairs of DIS's pixels; 0 is off."""
    dis_global_seed: bool = False
    """DIS also tries the move that most of the picture shares."""
    match_reach: int = 0
    """The radius of patch matching on the flow's residual, in pixels of the shrunken frames; 0 is off."""
    farneback_iterations: int = 5
    farneback_sigma: float = 1.5

    def __post_init__(self) -> None:
        if not 1 <= self.dis_patch_stride < 8:
            raise UserError(f"dis_patch_stride must be from 1 to 7, not {self.dis_patch_stride}.")
        if not 0 <= self.large_patch_stride < 8 or self.large_descent_steps < 0:
            raise UserError("large_patch_stride must be from 0 to 7, and large_descent_steps 0 or more.")
        if not 0 <= self.dis_recovery_radius <= 32:
            raise UserError(f"dis_recovery_radius must be from 0 to 32, not {self.dis_recovery_radius}.")
        if not 0 <= self.match_reach <= 256:
            raise UserError(f"match_reach must be from 0 to 256, not {self.match_reach}.")
        if self.farneback_iterations < 1 or not self.farneback_sigma > 0:
            raise UserError("farneback_iterations and farneback_sigma must be above 0.")

    @property
    def training_stride(self) -> int:
        """The stride of the flow in training batches. Matched things are too small to survive resampling."""
        return max(2, self.min_shrink) if self.match_reach else 2

    def for_size(self, height: int, width: int) -> "FlowSettings":
        """What the method is given for such frames."""
        if not self._is_large(height, width):
            return self
        return replace(
            self,
            dis_patch_stride=self.large_patch_stride or self.dis_patch_stride,
            dis_descent_steps=self.large_descent_steps or self.dis_descent_steps,
        )

    def _is_large(self, height: int, width: int) -> bool:
        return 0 < self.small_pixels < height * width

    def shrink_factor(self, height: int, width: int) -> int:
        """How many times smaller than the frame the pictures are on which flow is estimated."""
        factor = self.min_shrink * (2 if self._is_large(height, width) else 1)
        while 0 < self.max_pixels < (height // factor) * (width // factor):
            factor *= 2
        return factor

    def stride(self, height: int, width: int) -> int:
        """How many frame pixels lie between flow vectors."""
        return max(2, self.shrink_factor(height, width))
