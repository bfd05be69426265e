"""Scores, and their averages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from jaxvfi.data.sets.dataset import Protocol
from jaxvfi.errors import UserError
from jaxvfi.evaluation.metrics import SsimVariant
from jaxvfi.evaluation.paired import Difference, paired_difference

RECORD_KEYS = (
    *("model", "data", "count", "psnr", "ssim", "ie", "ssim_variant", "precision", "milliseconds"),
    *("timed_size", "protocol", "positions", "images", "name", "clip", "t", "trained_on", "difference"),
)
"""No metric of a user's may take one of them."""


@dataclass(frozen=True, slots=True)
class ImageScore:
    name: str
    t: float
    psnr: float
    ssim: float
    ie: float
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Those that were asked for, such as `lpips`."""
    clip: str = ""

    def scores(self) -> dict[str, float]:
        return {"psnr": self.psnr, "ssim": self.ssim, "ie": self.ie, **self.metrics}

    def record(self) -> dict[str, Any]:
        return {"name": self.name, "clip": self.clip, "t": self.t, **self.scores()}


@dataclass(frozen=True)
class Means:
    """Each metric is computed for each image, and then averaged."""

    images: Sequence[ImageScore]

    @property
    def count(self) -> int:
        return len(self.images)

    @property
    def psnr(self) -> float:
        return fmean(image.psnr for image in self.images)

    @property
    def ssim(self) -> float:
        return fmean(image.ssim for image in self.images)

    @property
    def ie(self) -> float:
        return fmean(image.ie for image in self.images)

    @property
    def metrics(self) -> dict[str, float]:
        return {name: fmean(image.metrics[name] for image in self.images) for name in self.images[0].metrics}

    def scores(self) -> dict[str, Any]:
        return {"count": self.count, "psnr": self.psnr, "ssim": self.ssim, "ie": self.ie, **self.metrics}

    def difference(self, other: "Means") -> dict[str, Difference]:
        """These scores less another method's on the same frames, for each metric that both have."""
        if [(image.name, image.t) for image in self.images] != [
            (image.name, image.t) for image in other.images
        ]:
            raise UserError("Only scores of the same frames can be paired.")
        ours, theirs = ([image.scores() for image in means.images] for means in (self, other))
        clips = [image.clip for image in self.images]
        return {
            name: paired_difference([each[name] for each in ours], [each[name] for each in theirs], clips)
            for name in ours[0]
            if name in theirs[0]
        }


@dataclass(frozen=True)
class Result(Means):
    """One model on one data set."""

    model: str
    data: str
    protocol: Protocol
    ssim_variant: SsimVariant
    milliseconds: float | None
    """For a new frame of `timed_size`, with flow, without compilation, and with nothing else under way."""
    timed_size: tuple[int, int]
    """Height and width."""
    precision: str = "float32"
    """What the device really computed in."""
    trained_on: int = 0
    """How many of the frames are from footage that the model's run trained on."""
    from_first: Mapping[str, Difference] = field(default_factory=dict)
    """Where several models were scored together, the difference from the first."""

    @property
    def by_time(self) -> dict[float, Means]:
        times = sorted({image.t for image in self.images})
        return {t: Means([image for image in self.images if image.t == t]) for t in times}

    def record(self, per_image: bool = False) -> dict[str, Any]:
        """What `eval --json` writes."""
        record = {
            "model": self.model,
            "data": self.data,
            **self.scores(),
            "ssim_variant": self.ssim_variant,
            "precision": self.precision,
            "milliseconds": self.milliseconds,
            "timed_size": dict(zip(("height", "width"), self.timed_size, strict=True)),
            "protocol": asdict(self.protocol),
            "positions": [{"t": t, **means.scores()} for t, means in self.by_time.items()],
            "trained_on": self.trained_on,
        }
        if self.from_first:
            record["difference"] = {name: asdict(each) for name, each in self.from_first.items()}
        return record | ({"images": [image.record() for image in self.images]} if per_image else {})
