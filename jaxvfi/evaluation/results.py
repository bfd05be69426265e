"""Scores, and their averages."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from statistics import fmean
from typing import Any

from jaxvfi.data.sets.dataset import Protocol
from jaxvfi.evaluation.metrics import SsimVariant


@dataclass(frozen=True, slots=True)
class ImageScore:
    name: str
    t: float
    psnr: float
    ssim: float
    ie: float
    metrics: Mapping[str, float] = field(default_factory=dict)
    """Those that were asked for, such as `lpips`."""

    def record(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "metrics"} | {**self.metrics}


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


@dataclass(frozen=True)
class Result(Means):
    """One model on one data set."""

    model: str
    data: str
    protocol: Protocol
    ssim_variant: SsimVariant
    milliseconds: float
    """For a new frame of `timed_size`, with flow, without compilation, and with nothing else under way."""
    timed_size: tuple[int, int]
    """Height and width."""
    precision: str = "float32"
    """What the device really computed in."""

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
        }
        return record | ({"images": [image.record() for image in self.images]} if per_image else {})
