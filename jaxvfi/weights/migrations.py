"""Bringing the `[model]` table that an earlier release stored up to date."""

from collections.abc import Mapping
from typing import Any

_EARLIER_SWIFT = {"reaches": [3, 10], "splats": False, "keeps_detail": False, "avoids_overlays": False}
_EARLIER_SWIFT_FLOW = {
    "min_shrink": 2,
    "dis_patch_stride": 4,
    "dis_descent_steps": 16,
    "dis_refinement_steps": 5,
    "dis_recovery_radius": 0,
    "dis_global_seed": False,
    "match_reach": 0,
}


def migrated(settings: Mapping[str, Any]) -> dict[str, Any]:
    """A table is stored whole, so one without `splats` is from before it, and gets the defaults of then."""
    flow = settings.get("flow", {})
    if settings.get("kind") != "swift" or "splats" in settings or not isinstance(flow, Mapping):
        return dict(settings)
    return {**_EARLIER_SWIFT, **settings, "flow": {**_EARLIER_SWIFT_FLOW, **flow}}
