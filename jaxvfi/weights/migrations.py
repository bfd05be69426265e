"""Bringing the `[model]` table that an earlier release stored up to date.

A table is stored whole, so a field that it lacks did not exist then. It gets the value that makes the model
compute what it did. These values are spelled out, so that a default can change without touching stored files.
"""

from collections.abc import Callable, Mapping
from typing import Any

_Table = dict[str, Any]

_EARLIER_SWIFT = {"reaches": [3, 10], "splats": False, "keeps_detail": False, "avoids_overlays": False}
_SWIFT_NAMES = {
    "polish_depth": "refinement_depth",
    "polish_context": "refinement_widths",
    "polish_hedges": "refinement_alternatives",
}
_EARLIER_SWIFT_FLOW = {
    "min_shrink": 2,
    "dis_patch_stride": 4,
    "dis_descent_steps": 16,
    "dis_refinement_steps": 5,
    "dis_recovery_radius": 0,
    "dis_global_seed": False,
    "match_reach": 0,
}


def migrated(settings: Mapping[str, Any]) -> _Table:
    table = _BY_KIND.get(str(settings.get("kind")), dict)(dict(settings))
    if isinstance(flow := table.get("flow"), Mapping) and "hasty_when_large" in flow:
        table["flow"] = flow = dict(flow)
        stride, steps = (5, 8) if flow.pop("hasty_when_large") else (0, 0)
        flow |= {"large_patch_stride": stride, "large_descent_steps": steps}
    return table


def _eanet(settings: _Table) -> _Table:
    earlier = {"input_gains": True, "time_weighted_attention": True, "soft_edges": True}
    # These two are set only where they have an effect, so that other runs resume with their named config.
    earlier["attention_net"] = settings.get("refinement") is False and settings.get("attention", True)
    earlier["plain_edge_stream"] = settings.get("edges") == "two_stream"
    return earlier | settings


def _fusion(settings: _Table) -> _Table:
    return {"gains": True, "border_bias": True, "clamp": False} | settings


def _swift(settings: _Table) -> _Table:
    settings = {_SWIFT_NAMES.get(name, name): value for name, value in settings.items()}
    flow = settings.get("flow", {})
    if "splats" in settings or not isinstance(flow, Mapping):
        return settings
    return {**_EARLIER_SWIFT, **settings, "flow": {**_EARLIER_SWIFT_FLOW, **flow}}


_BY_KIND: dict[str, Callable[[_Table], _Table]] = {
    "eanet": _eanet,
    "fastrife": _fusion,
    "rife": _fusion,
    "swift": _swift,
}
