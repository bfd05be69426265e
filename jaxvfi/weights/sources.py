"""From anything that users may give as MODEL to a module and its variables."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.baselines import Blend, FlowBlend
from jaxvfi.models.contract import Model, Variables
from jaxvfi.weights.file import load_weights
from jaxvfi.weights.hub import official_rife
from jaxvfi.weights.rife_checkpoint import CHECKPOINT_SUFFIXES, checkpoint_in, load_checkpoint

DEFAULT_MODEL = "swift"
RUN_WEIGHTS = "weights.safetensors"
"""The file in a training directory that stands for it."""

_NAMED: dict[str, Callable[[], tuple[Model, Variables]]] = {
    **{
        name: partial(load_weights, Path(__file__).with_name(f"{name}.safetensors"), check=False)
        for name in ("swift", "swift-psnr")
    },
    "rife-4.26": official_rife,
    "blend": lambda: (Blend(), {}),
    "dis": lambda: (FlowBlend(), {}),
}


def resolve_model(source: str | Path) -> tuple[Model, Variables]:
    """A name wins over a file of that name; write `./swift` for the file."""
    if isinstance(source, str) and source in _NAMED:
        return _NAMED[source]()
    path = Path(source).expanduser()
    if path.is_dir():
        if (path / RUN_WEIGHTS).is_file():
            return load_weights(path / RUN_WEIGHTS)
        if checkpoint := checkpoint_in(path):
            return load_checkpoint(checkpoint)
        raise UserError(f"{path}: not a training directory, or one that has saved no weights yet")
    if path.is_file():
        return load_checkpoint(path) if path.suffix.lower() in CHECKPOINT_SUFFIXES else load_weights(path)
    raise UserError(f"{source}: no such model, file or training directory. {suggestion(str(source), _NAMED)}")
