"""The metrics that are computed only when asked for by name, built in or registered by a user."""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from importlib import import_module
from typing import Any, TypeVar

from jaxvfi.data.sets.examples import Example
from jaxvfi.errors import UserError, suggestion
from jaxvfi.evaluation import lpips
from jaxvfi.evaluation.edge_error import edge_error
from jaxvfi.evaluation.flicker import flicker
from jaxvfi.evaluation.metrics import Picture, detail
from jaxvfi.evaluation.results import RECORD_KEYS


@dataclass(frozen=True)
class Truth:
    """What a new frame is judged by. Frames are uint8 RGB, as it is."""

    frame: Picture
    """The frame that should have been made."""
    frame0: Picture
    frame1: Picture
    t: float
    before: Picture
    """The true frame that is shown before `frame`: `frame0`, or an earlier target."""
    after: Picture

    @classmethod
    def of(cls, example: Example, index: int) -> "Truth":
        before, frame, after = (example.first, *example.targets, example.last)[index : index + 3]
        return cls(frame, example.first, example.last, example.times[index], before, after)


MetricFunction = TypeVar("MetricFunction", bound=Callable[[Picture, Truth], Any])


@dataclass(frozen=True)
class Metric:
    name: str
    function: Callable[[Picture, Truth], Any]
    title: str
    note: str = ""
    prepare: Callable[[], object] | None = None
    """Fetches or checks what it needs."""
    uses_device: bool = False
    """If so, it waits its turn on the device."""

    def __call__(self, frame: Picture, truth: Truth) -> float:
        value = self.function(frame, truth)
        try:
            if math.isfinite(value := float(value)):
                return value
        except (TypeError, ValueError):
            pass
        raise UserError(f"The metric '{self.name}' must give one finite number, not {value!r:.60}.")


def _vmaf_module() -> Any:
    try:
        return import_module("jaxvfi.video.vmaf")
    except ImportError as error:
        raise UserError("VMAF needs PyAV.") from error


def _vmaf(frame: Picture, truth: Truth) -> float:
    """Its motion feature reads the reference's neighbours."""
    return _vmaf_module().vmaf([truth.before, frame, truth.after], [truth.before, truth.frame, truth.after])[
        1
    ]


_BUILT_IN = (
    Metric(
        "lpips",
        lambda x, truth: lpips.lpips(x, truth.frame),
        "LPIPS",
        "on VGG-16, lower is better",
        lpips.load,
        True,
    ),
    Metric(
        "vmaf", _vmaf, "VMAF", "of new frames, higher is better", lambda: _vmaf_module().check_available()
    ),
    Metric(
        "flicker", lambda x, truth: flicker(x, truth.frame), "Flicker", "in 8-bit levels, lower is better"
    ),
    Metric(
        "detail",
        lambda x, truth: detail(x, truth.frame0, truth.frame1, truth.t),
        "Detail",
        "1 matches the sources",
    ),
    Metric("edge_error", lambda x, truth: edge_error(x, truth.frame), "Edge error", "IE near edges"),
)
METRICS = {metric.name: metric for metric in _BUILT_IN}


def register_metric(name: str) -> Callable[[MetricFunction], MetricFunction]:
    """Make `function(frame, truth)`, which returns a number, known to `--metrics`."""
    if not (isinstance(name, str) and name.isidentifier()):
        raise UserError('Name the metric with letters, digits and underscores: @register_metric("mine").')
    if name in RECORD_KEYS or METRICS.get(name) in _BUILT_IN:
        raise UserError(f"A metric of your own cannot be called '{name}', a name that jaxvfi uses.")

    def register(function: MetricFunction) -> MetricFunction:
        METRICS[name] = Metric(name, function, name, uses_device=True)
        return function

    return register


def optional_metrics(names: Iterable[str]) -> list[Metric]:
    """Whatever they need is fetched now, so that a failure comes before the work."""
    names = [names] if isinstance(names, str) else [n for n in names if n not in ("psnr", "ssim", "ie")]
    for name in names:
        if name not in METRICS:
            raise UserError(
                f"Unknown metric '{name}'. {suggestion(name, METRICS)} For your own, add --import FILE."
            )
    metrics = [METRICS[name] for name in dict.fromkeys(names)]
    for metric in metrics:
        if metric.prepare:
            metric.prepare()
    return metrics
