"""A model as an ONNX graph, weights included, by way of jax2onnx. Each graph is run before it is returned."""

from collections.abc import Callable
from importlib import import_module
from importlib.util import find_spec
from typing import Any
from unittest.mock import patch

import cv2
import jax
import numpy as np

from jaxvfi.errors import UserError
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inspection.onnx_primitives import convertible
from jaxvfi.inspection.standalone import argument_names, program_arguments, whole_function
from jaxvfi.reporting import SILENT, Reporter

_OPSET = 18
_PLUGINS = tuple(f"jax2onnx.plugins.jax.{part}" for part in ("core", "lax", "numpy"))
_TRIAL_SIZE = (75, 109)
_STRAY_SHARE = 1e-3
"""Of a frame's values. Rounding can tip a model's hard choices, such as an edge or a motion, at a few."""


class _Scope(jax.export.SymbolicScope):
    def __deepcopy__(self, memo: Any) -> "_Scope":
        """The converter copies shapes, and a scope's caches cannot be copied."""
        return self


def export_onnx(model: Interpolator, height: int, width: int, reporter: Reporter = SILENT) -> Any:
    """The `onnx.ModelProto` for frames of this size. Its inputs are those of `export_program`."""
    _check_installed()
    return _checked_graph(model, program_arguments(model, height, width), (height, width), reporter)


def export_onnx_for_any_size(model: Interpolator, reporter: Reporter = SILENT) -> Any | None:
    """None where the model's code, or the converter, needs to know the size."""
    _check_installed()
    if model.module.host_flow:
        return None
    frame = jax.ShapeDtypeStruct((*jax.export.symbolic_shape("height, width", scope=_Scope()), 3), np.uint8)
    arguments = [frame, frame, *program_arguments(model, *_TRIAL_SIZE)[2:]]
    try:
        return _checked_graph(model, arguments, _TRIAL_SIZE, reporter)
    except UserError as error:
        reporter.say(f"A graph for any size failed. {error}")
        return None


def _check_installed() -> None:
    if not find_spec("jax2onnx"):
        raise UserError("ONNX needs jax2onnx: install jaxvfi with its 'onnx' extra.")


def _checked_graph(
    model: Interpolator, arguments: list[Any], size: tuple[int, int], reporter: Reporter
) -> Any:
    import onnxruntime

    names, t = argument_names(model), 0.5 if model.module.midpoint_only else 0.3
    # An accelerator's rounded products would be mistaken for the graph's errors.
    pair = Interpolator(model.module, model.variables, full_products=True).pair(*(frames := _moving(*size)))
    expected = pair.at(t)
    values = {"t": np.array(t, np.float32), "flow": None if pair.flow is None else pair.flow[0]}
    values |= dict(zip(names, frames, strict=False))
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # Its errors are raised too.
    try:
        function = convertible(whole_function(model), arguments)
        graph = _convert(function, arguments, model.module.kind, names)
        session = onnxruntime.InferenceSession(graph.SerializeToString(), options, ["CPUExecutionProvider"])
        error = cv2.absdiff(session.run(None, {name: values[name] for name in names})[0], expected)
    except Exception as cause:  # Those of JAX, the converter and the runtime share no other base.
        reason = str(cause).partition("\n")[0]
        raise UserError(f"{model.name}: it cannot be converted to ONNX: {reason}") from cause
    if (stray := float((error > 1).mean())) > _STRAY_SHARE:
        raise UserError(f"{model.name}: the converter's graph is wrong in {stray:.1%} of a trial frame.")
    reporter.say(
        "On a trial frame, ONNX Runtime is within one 8-bit level of jaxvfi"
        + (f" in all but {np.count_nonzero(error > 1)} of {error.size} values." if stray else ".")
    )
    return graph


def _convert(function: Callable[..., Any], arguments: list[Any], kind: str, names: list[str]) -> Any:
    """With only the plug-ins for JAX's primitives. Flax 0.12.8 breaks some of the others on JAX 0.12."""
    from jax2onnx import to_onnx
    from jax2onnx.plugins import plugin_system

    with patch.object(plugin_system.logger, "disabled", True):
        plugin_system.import_all_plugins()
    # Otherwise only the first conversion of a process would fold constant indices.
    vars(import_module("jax2onnx.plugins.jax.lax.gather"))["_CONST_HANDLERS_REGISTERED"] = False
    plugins = plugin_system.PLUGIN_REGISTRY
    kept = {name: plugin for name, plugin in plugins.items() if type(plugin).__module__.startswith(_PLUGINS)}
    with patch.dict(plugins, kept, clear=True):
        return to_onnx(function, arguments, None, kind, _OPSET, input_names=names, output_names=["frame"])


def _moving(height: int, width: int) -> tuple[np.ndarray, np.ndarray]:
    noise = np.random.default_rng(0).integers(0, 256, (height // 8 + 2, width // 8 + 2, 3), np.uint8)
    texture = cv2.resize(noise, (width + 3, height + 1), interpolation=cv2.INTER_CUBIC)
    return texture[1:, 3:].copy(), texture[:-1, :-3].copy()
