"""The difference between two methods on the same frames, and how sure it is."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean


@dataclass(frozen=True)
class Difference:
    mean: float
    standard_error: float | None
    """Over clips, since the frames of one are alike. None if there is only one."""

    def text(self, digits: int) -> str:
        error = "" if self.standard_error is None else f" ± {self.standard_error:.{digits}f}"
        return f"{self.mean:+.{digits}f}{error}"


def paired_difference(scores: Sequence[float], others: Sequence[float], clips: Sequence[str]) -> Difference:
    """The mean over frames of `scores` less `others`, with the standard error clustered by clip."""
    differences = [score - other for score, other in zip(scores, others, strict=True)]
    mean = fmean(differences)
    residuals: dict[str, float] = defaultdict(float)
    for clip, difference in zip(clips, differences, strict=True):
        residuals[clip] += difference - mean
    if (count := len(residuals)) < 2:
        return Difference(mean, None)
    variance = count / (count - 1) * sum(residual**2 for residual in residuals.values())
    return Difference(mean, math.sqrt(variance) / len(differences))
