"""A traced function, played back in the primitives that jax2onnx converts correctly.

The converter would otherwise trace through its own stand-ins for `jax.numpy`, which know fewer shapes.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.extend import core
from jax.interpreters import partial_eval

_CALLS = {
    "jit": "jaxpr",
    "custom_jvp_call": "call_jaxpr",
    "custom_vjp_call": "call_jaxpr",
    "checkpoint": "jaxpr",
}


def convertible(
    function: Callable[..., Any], arguments: Sequence[jax.ShapeDtypeStruct]
) -> Callable[..., Any]:
    """For a function with one result. What that does not need, such as a model's extras, is dropped."""
    traced = jax.make_jaxpr(function)(*arguments)
    played = jax.make_jaxpr(lambda *values: _play(traced.jaxpr, traced.consts, values))(*arguments)
    jaxpr, _ = partial_eval.dce_jaxpr(played.jaxpr, [True], instantiate=True)
    return lambda *values: core.jaxpr_as_fun(core.ClosedJaxpr(jaxpr, played.consts))(*values)[0]


def _play(jaxpr: Any, constants: Sequence[Any], arguments: Sequence[Any]) -> list[Any]:
    values = dict(zip([*jaxpr.constvars, *jaxpr.invars], [*constants, *arguments], strict=True))

    def read(variables: Sequence[Any]) -> list[Any]:
        return [each.val if isinstance(each, core.Literal) else values[each] for each in variables]

    for step in jaxpr.eqns:
        primitive, inputs = step.primitive, read(step.invars)
        if primitive.name in _CALLS:
            inner = step.params[_CALLS[primitive.name]]
            results = _play(getattr(inner, "jaxpr", inner), getattr(inner, "consts", ()), inputs)
        else:
            options = {name: _rewritten(value) for name, value in step.params.items()}
            result = _REWRITES.get(primitive.name, primitive.bind)(*inputs, **options)
            results = result if primitive.multiple_results else [result]
        values.update(zip(step.outvars, results, strict=True))
    return read(jaxpr.outvars)


def _rewritten(option: Any) -> Any:
    """The body of a loop."""
    if not isinstance(option, core.ClosedJaxpr):
        return option
    return jax.make_jaxpr(lambda *values: _play(option.jaxpr, option.consts, values))(*option.in_avals)


def _pad(array: Any, value: Any, padding_config: Any) -> Any:
    """The converter's own needs to know the size."""
    if not any(map(jax.export.is_symbolic_dim, array.shape)) or any(gaps for *_, gaps in padding_config):
        return lax.pad(array, value, padding_config)
    for axis, (before, after, _) in enumerate(padding_config):
        start, end = (
            lax.broadcast(value, (*array.shape[:axis], count, *array.shape[axis + 1 :]))
            for count in (before, after)
        )
        array = _concatenate(start, array, end, dimension=axis)
    return array


def _shift_left(value: Any, bits: Any) -> Any:
    """ONNX shifts only unsigned integers."""
    unsigned = (lax.convert_element_type(each, np.uint32) for each in (value, bits))
    return lax.convert_element_type(lax.shift_left(*unsigned), value.dtype)


def _concatenate(*arrays: Any, dimension: int) -> Any:
    """Without the empty ones, since a 0 in the shape of ONNX's Reshape means another thing."""
    return lax.concatenate([array for array in arrays if array.shape[dimension] != 0] or arrays, dimension)


def _platform_index(platforms: Sequence[Any]) -> Any:
    """The branch for no platform in particular, which comes last."""
    return np.int32(len(platforms) - 1)


_REWRITES: dict[str, Callable[..., Any]] = {
    "concatenate": _concatenate,
    "pad": _pad,
    "shift_left": _shift_left,
    "platform_index": _platform_index,
}
