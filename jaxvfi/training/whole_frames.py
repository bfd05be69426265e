"""Whether a fine-tune beat its start, on whole held-out frames. Validation on the way sees only crops."""

from dataclasses import dataclass, replace

from jaxvfi.data.sampling.holdout import split_dataset
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.data.sets.omissions import Omissions
from jaxvfi.evaluation.lpips import lpips
from jaxvfi.evaluation.metrics import psnr
from jaxvfi.evaluation.paired import Difference, paired_difference
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.reporting import SILENT
from jaxvfi.training.config import Config
from jaxvfi.training.validation import held_out_scores

_CLEAR = 2
"""A change of this many standard errors counts."""


@dataclass(frozen=True)
class Gain:
    """Of the trained weights over the starting ones, in the metric that chose the best weights."""

    metric: str
    frames: int
    start: float
    change: float
    standard_error: float | None

    @property
    def outcome(self) -> str:
        if abs(self.change) <= _CLEAR * (self.standard_error or 0):
            return "not clearly different"
        return "better" if (self.change > 0) == (self.metric == "PSNR") else "worse"

    def __str__(self) -> str:
        digits = 2 if self.metric == "PSNR" else 4
        return (
            f"On whole held-out frames ({self.frames}) the trained weights are {self.outcome}: {self.metric} "
            f"{self.start + self.change:.{digits}f} against {self.start:.{digits}f} at the start "
            f"({Difference(self.change, self.standard_error).text(digits)})."
        )


def gain(
    config: Config, sets: tuple[Dataset, Dataset | None], start: Interpolator, end: Interpolator
) -> Gain:
    """Every host must call it."""
    examples = split_dataset(*sets, replace(config.data, val_crop=0), Omissions(), SILENT).validation
    name, metric = ("LPIPS", lpips) if config.loss.is_perceptual else ("PSNR", psnr)
    before, after = (held_out_scores(metric, model, examples).tolist() for model in (start, end))
    change = paired_difference(after, before, [example.name.rpartition("@")[0] for example in examples])
    return Gain(name, len(examples), sum(before) / len(before), change.mean, change.standard_error)
