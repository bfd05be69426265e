"""A model's layers, with shapes, parameters and FLOPs. Only shapes are traced, so nothing is computed."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
from flax import linen as nn

from jaxvfi.errors import UserError
from jaxvfi.inspection.tracing import call_name
from jaxvfi.models.contract import Model, blank_inputs
from jaxvfi.tables import text_table


@dataclass(frozen=True)
class Layer:
    path: str
    kind: str
    shape: tuple[int, ...]
    """Of its output, or the first of several."""
    parameters: int
    """Its own, not those of layers inside it; counted at its first call only."""
    flops: int
    """Two for each multiply-add with its kernel. Warps, activations and host flow are not counted."""


@dataclass(frozen=True, repr=False)
class LayerTable:
    """Print it for the table."""

    layers: tuple[Layer, ...]

    @property
    def parameters(self) -> int:
        return sum(layer.parameters for layer in self.layers)

    @property
    def flops(self) -> int:
        return sum(layer.flops for layer in self.layers)

    def __repr__(self) -> str:
        rows = []
        for layer in self.layers:
            shape = "x".join(map(str, layer.shape))
            rows.append((layer.path, layer.kind, shape, f"{layer.parameters:,}", f"{layer.flops:,}"))
        rows.append(("Total", "", "", f"{self.parameters:,}", f"{self.flops:,}"))
        return text_table(("Layer", "Kind", "Output", "Parameters", "FLOPs"), rows, names=3)


def layer_table(module: Model, height: int = 256, width: int = 448) -> LayerTable:
    """Every call of a layer, in the order in which they finish, for one pair padded up from this size."""
    if min(height, width) < 1:
        raise UserError(f"Frames cannot be {width}x{height}.")
    layers: list[Layer] = []
    calls: Counter[str] = Counter()

    def record(method: Callable[..., Any], arguments: Any, keywords: Any, context: Any) -> Any:
        output = method(*arguments, **keywords)
        if context.method_name == "__call__":
            path = "/".join(context.module.path) or module.kind
            layers.append(_describe(context.module, path, calls[path], (arguments, keywords), output))
            calls[path] += 1
        return output

    with nn.intercept_methods(record):
        jax.eval_shape(lambda: module.init(jax.random.key(0), *blank_inputs(module, (height, width))))
    return LayerTable(tuple(layers))


def _describe(layer: nn.Module, path: str, call: int, inputs: Any, output: Any) -> Layer:
    own = {name: x.size for name, x in layer.variables.get("params", {}).items() if hasattr(x, "size")}
    shape = _first_shape(output)
    # A strided kernel is applied once for each output pixel, and a transposed one for each input pixel.
    positions = min(math.prod(_first_shape(inputs)[:-1]), math.prod(shape[:-1]))
    parameters = 0 if call else sum(own.values())
    flops = 2 * own.get("kernel", 0) * positions
    return Layer(call_name(path, call), type(layer).__name__, shape, parameters, flops)


def _first_shape(tree: Any) -> tuple[int, ...]:
    return next((leaf.shape for leaf in jax.tree.leaves(tree) if hasattr(leaf, "shape")), ())
