"""Everything that a model computes on the way to its frame, by name."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

from flax import linen as nn
from flax.traverse_util import flatten_dict
from jaxtyping import ArrayLike

from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.contract import Frames, HostFlow, Model, Variables


def intermediates(
    module: Model,
    variables: Variables,
    frame0: Frames,
    frame1: Frames,
    t: ArrayLike = 0.5,
    flow: HostFlow | None = None,
    *,
    layers: str | Sequence[str] = (),
) -> dict[str, Any]:
    """The fields and extras of the model's `Prediction`. A pure function, fit for `jit`, `grad` and `vmap`.

    `Interpolator.inputs` makes the four inputs. The outputs of layers whose path matches a shell pattern in
    `layers` are under "layers", by path; a layer's later calls are "path#2" and so on.
    """
    patterns = [layers] if isinstance(layers, str) else layers
    paths: set[str] = set()

    def is_wanted(layer: nn.Module, method: str) -> bool:
        if method != "__call__" or not layer.path:
            return False
        paths.add(path := "/".join(layer.path))
        return any(fnmatchcase(path, pattern) for pattern in patterns)

    prediction: Any
    prediction, state = module.apply(
        variables, frame0, frame1, t, flow, capture_intermediates=is_wanted, mutable=["intermediates"]
    )
    for pattern in patterns:
        if pattern != "*" and not any(fnmatchcase(path, pattern) for path in paths):
            advice = suggestion(pattern, paths) if paths else "It has no layers."
            raise UserError(f"No layer of this '{module.kind}' model matches '{pattern}'. {advice}")

    named = {name: value for name, value in vars(prediction).items() if name != "extras"}
    named = prediction.extras | {name: value for name, value in named.items() if _is_given(value)}
    if patterns:
        named["layers"] = {
            call_name(path.removesuffix("/__call__"), index): output
            for path, outputs in flatten_dict(state.get("intermediates", {}), sep="/").items()
            for index, output in enumerate(outputs)
        }
    return named


def call_name(path: str, index: int) -> str:
    return f"{path}#{index + 1}" if index else path


def _is_given(field: Any) -> bool:
    return bool(field) if isinstance(field, tuple | dict) else field is not None
