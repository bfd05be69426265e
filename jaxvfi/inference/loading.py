"""`jaxvfi.load`."""

import os
import tempfile
from pathlib import Path

from jaxvfi.allocator import use_one_heap
from jaxvfi.errors import UserError
from jaxvfi.files import is_in_bucket, run_path
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.models.contract import Model, Variables
from jaxvfi.precision import PRECISIONS, Precision, compute_type
from jaxvfi.weights.sources import _NAMED, DEFAULT_MODEL, RUN_WEIGHTS, resolve_model

LATEST_WEIGHTS = "latest.safetensors"


def load(model: str | Path = DEFAULT_MODEL, *, precision: Precision = "float32") -> Interpolator:
    """Load a model by name, or from a training directory, a weights file or a RIFE checkpoint."""
    if not isinstance(model, str | os.PathLike):
        raise UserError(f"A model is given by its name or its path, not by {model!r:.80}.")
    # A type such as `jnp.bfloat16` goes by its name.
    name = str(getattr(precision, "__name__", precision))
    if not (chosen := next((known for known in PRECISIONS if known == name), None)):
        raise UserError(f"The precision must be one of {', '.join(PRECISIONS)}, not '{name}'.")
    use_one_heap()
    module, variables = read_model(model)
    module = module.clone(dtype=compute_type(chosen))
    loaded = Interpolator(module, variables, str(model), full_products=chosen == "highest")
    loaded.run_directory = run_directory_of(model)
    return loaded


def read_model(source: str | Path) -> tuple[Model, Variables]:
    """`resolve_model`, which reads local files, for `gs://` addresses too."""
    if not is_in_bucket(source):
        return resolve_model(source)
    path = run_path(source)
    if not (found := next((each for each in (path / RUN_WEIGHTS, path) if each.is_file()), None)):
        raise UserError(f"{source}: no such weights file, or training directory that has saved any.")
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, found.name)
        copy.write_bytes(found.read_bytes())
        try:
            return resolve_model(copy)
        except UserError as error:
            raise UserError(str(error).replace(str(copy), str(found))) from error


def run_directory_of(source: str | Path) -> Path | None:
    """The training directory that a MODEL is, or whose weights it names."""
    if isinstance(source, str) and source in _NAMED:
        return None
    path = run_path(source) if is_in_bucket(source) else Path(source).expanduser()
    folder = path.parent if path.name in (RUN_WEIGHTS, LATEST_WEIGHTS) else path
    return folder if (folder / RUN_WEIGHTS).is_file() else None
