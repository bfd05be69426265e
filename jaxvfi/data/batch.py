"""What the data side hands to the trainer."""

from dataclasses import dataclass
from typing import Any, NamedTuple

from jaxvfi.flow.settings import FlowSettings

FLOW_STRIDE = 2
"""Frame pixels between the teacher's flow vectors in a batch, and the least between the host flow's."""


class Batch(NamedTuple):
    """Square crops as NumPy arrays, not yet flipped, turned or reversed. Flow is in frame pixels."""

    frames: Any
    """uint8 (b, 3, crop, crop, 3): the first frame, the target and the last frame."""
    t: Any
    """float32 (b,): the target's time."""
    flow: Any = None
    """float16 (b, crop/s, crop/s, 4): host flow to the last frame and back; s is its `training_stride`."""
    teacher: Any = None
    """float16 (b, crop/2, crop/2, 4): flow from the target to the first frame, and to the last."""


@dataclass(frozen=True)
class Needs:
    """What a model and its losses ask of the data."""

    flow: FlowSettings | None = None
    teacher: bool = False
    midpoint_only: bool = False
