"""Video frame interpolation in JAX. Importing the package loads nothing until a name is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxvfi.errors import UserError as UserError

if TYPE_CHECKING:
    from jaxvfi.evaluation.evaluate import evaluate as evaluate
    from jaxvfi.evaluation.optional_metrics import register_metric as register_metric
    from jaxvfi.inference.interpolator import Interpolator as Interpolator
    from jaxvfi.inference.loading import load as load
    from jaxvfi.inspection.layers import layer_table as layer_table
    from jaxvfi.inspection.standalone import export_program as export_program
    from jaxvfi.inspection.tracing import intermediates as intermediates
    from jaxvfi.models.contract import Model as Model
    from jaxvfi.models.contract import Prediction as Prediction
    from jaxvfi.training.api import train as train
    from jaxvfi.training.losses import register_loss as register_loss
    from jaxvfi.video.frames import interpolate_frames as interpolate_frames
    from jaxvfi.video.job import interpolate_video as interpolate_video

_HOMES = {
    "Interpolator": "inference.interpolator",
    "Model": "models.contract",
    "Prediction": "models.contract",
    "evaluate": "evaluation.evaluate",
    "export_program": "inspection.standalone",
    "intermediates": "inspection.tracing",
    "interpolate_frames": "video.frames",
    "interpolate_video": "video.job",
    "layer_table": "inspection.layers",
    "load": "inference.loading",
    "register_loss": "training.losses",
    "register_metric": "evaluation.optional_metrics",
    "train": "training.api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxvfi' has no attribute {name!r}")
    return getattr(import_module(f"jaxvfi.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return ["UserError", *_HOMES]
