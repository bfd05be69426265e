"""The metrics that are computed only when asked for by name."""

from collections.abc import Callable, Iterable

from jaxvfi.data.sets.examples import Example
from jaxvfi.errors import UserError, suggestion
from jaxvfi.evaluation import lpips
from jaxvfi.evaluation.edge_error import edge_error
from jaxvfi.evaluation.metrics import Picture, detail

Metric = Callable[[Picture, Example, int], float]
"""From a new frame, its example and the number of its target there."""


def _lpips() -> Metric:
    lpips.load()
    return lambda frame, example, index: lpips.lpips(frame, example.targets[index])


def _detail() -> Metric:
    return lambda frame, example, index: detail(frame, example.first, example.last, example.times[index])


_MAKERS = {
    "lpips": _lpips,
    "detail": _detail,
    "edge_error": lambda: lambda frame, example, index: edge_error(frame, example.targets[index]),
}


def optional_metrics(names: Iterable[str]) -> dict[str, Metric]:
    """Whatever they need is fetched now, so that a failure comes before the work."""
    for name in (names := list(names)):
        if name not in _MAKERS:
            raise UserError(f"Unknown metric '{name}'. {suggestion(name, _MAKERS)}")
    return {name: _MAKERS[name]() for name in names}
