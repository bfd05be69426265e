"""What a loss is given, how it becomes known by name, and the `[loss]` table that weights it."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from jaxtyping import Array, Float, PRNGKeyArray

from jaxvfi.errors import UserError
from jaxvfi.models.contract import Frames, Prediction, Times
from jaxvfi.schema import converted

Scalar = Float[Array, ""]


@dataclass(frozen=True)
class Truth:
    """The batch that a prediction is judged by, after augmentation. Frames are float32 from 0 to 1."""

    frame: Frames
    """The frame that the model should have made."""
    frame0: Frames
    frame1: Frames
    t: Times
    teacher: Float[Array, "b h_teacher w_teacher 4"] | None
    """The teacher's flow from time t to both inputs, for a loss that is registered with `teacher=True`."""
    key: PRNGKeyArray
    """A function of the seed and the step."""
    config: "LossConfig"


LossFunction = TypeVar("LossFunction", bound=Callable[[Prediction, Truth], Any])


@dataclass(frozen=True)
class Loss:
    function: Callable[[Prediction, Truth], Any]
    reads: str = ""
    teacher: bool = False


LOSSES: dict[str, Loss] = {}
ADVERSARIAL = {
    "frame_adversarial": "A discriminator's score for the true frame, less that for the predicted one.",
    "edge_adversarial": "The same, on the frames' Canny edges.",
}
"""They have networks of their own, so the train step computes them."""
CROP = "perceptual_crop"
_LOGGED = (
    *("loss", "step", "start_step", "learning_rate", "gradient_norm", "skipped", "skipped_in_a_row"),
    *("val_psnr", "examples_per_second", "input_wait"),
)


def register_loss(
    *names: str, reads: str = "", teacher: bool = False
) -> Callable[[LossFunction], LossFunction]:
    """Make `function(prediction, truth)`, which returns a scalar, known under `[loss]`.

    With several names it returns a dict of them, so that they can share work. `reads` names a field of
    `Prediction` that a model may leave empty. `teacher` asks for `Truth.teacher`.
    """
    if not names or not all(isinstance(name, str) for name in names):
        raise UserError('Give the loss a name, as in @register_loss("mine").')

    def register(function: LossFunction) -> LossFunction:
        for name in names:
            check_name(name)
            LOSSES[name] = Loss(function, reads, teacher)
        return function

    return register


def check_name(name: str) -> None:
    """Refuse a name for a new loss that is jaxvfi's own."""
    is_built_in = name in LOSSES and LOSSES[name].function.__module__.startswith("jaxvfi.")
    if is_built_in or name in (*ADVERSARIAL, CROP, *_LOGGED):
        raise UserError(f"A loss of your own cannot be called '{name}', a name that jaxvfi uses.")
    if not name.isidentifier():
        raise UserError(f"A loss cannot be called '{name}'. Use letters, digits and underscores.")


@dataclass(frozen=True, init=False)
class LossConfig:
    """The weight of each term, by name. Terms of weight 0 are not computed."""

    _weights: tuple[tuple[str, float], ...]
    perceptual_crop: int
    """Not a weight: `perceptual` and `gram` see only a central square of this side; 0 shows them all."""

    def __init__(self, /, perceptual_crop: Any = 0, **weights: Any) -> None:
        weights = {name: converted(value, float, f"loss.{name}") for name, value in weights.items()}
        crop = converted(perceptual_crop, int, f"loss.{CROP}")
        for name, value in weights.items():
            if not (math.isfinite(value) and value >= 0):
                raise UserError(f"Field '{name}' must be at least 0, not {value}.")
        if crop and crop < 8:
            raise UserError(f"Field '{CROP}' must be 0 or at least 8, not {crop}.")
        # A 0 says something only of a model's own loss, whose weight is otherwise 1.
        kept = ((n, w) for n, w in sorted(weights.items()) if w or n not in (*LOSSES, *ADVERSARIAL))
        object.__setattr__(self, "_weights", tuple(kept))
        object.__setattr__(self, CROP, crop)

    @property
    def given(self) -> dict[str, float]:
        """Every weight that is not a default."""
        return dict(self._weights)

    @property
    def weights(self) -> dict[str, float]:
        """The terms in use, other than a model's own at their default weight."""
        return {name: weight for name, weight in self._weights if weight}

    @property
    def registered(self) -> Mapping[str, Loss]:
        return {name: LOSSES[name] for name in self.weights if name in LOSSES}

    @property
    def is_perceptual(self) -> bool:
        return bool({"perceptual", "gram"} & self.weights.keys())

    def table(self) -> dict[str, Any]:
        return {**self.given, CROP: self.perceptual_crop}
