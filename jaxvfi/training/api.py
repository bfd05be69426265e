"""`jaxvfi.train`: a run from a config, from Python objects, or from both."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from jaxvfi.data.opening import open_dataset
from jaxvfi.data.sets.indexable import open_indexable
from jaxvfi.errors import UserError
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inference.loading import load
from jaxvfi.models.contract import MODEL_CLASSES, Model, Variables
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.training import run
from jaxvfi.training.losses import register_loss
from jaxvfi.training.plan import FROM_PYTHON, plan_run
from jaxvfi.training.storage.directory import Result


@dataclass(frozen=True, kw_only=True)
class Trained(Result):
    directory: Path

    @cached_property
    def model(self) -> Interpolator:
        """With the weights that the directory stands for: the best on the held-out frames."""
        return load(self.directory)

    def __str__(self) -> str:
        return run.summary(self, self.directory)


def train(
    config: str | Path | Mapping[str, Any] | None = None,
    *,
    model: Model | Interpolator | None = None,
    variables: Variables | None = None,
    losses: Mapping[str, Any] | None = None,
    data: Any = None,
    val_data: Any = None,
    workdir: str | Path | None = None,
    reduced: bool = False,
    reporter: Reporter = SILENT,
    **fields: Any,
) -> Trained:
    """Begin a run, resume it, or return a finished one. Other keywords set the config's fields.

    `config` is a name, a TOML file or its tables. `model` replaces the config's, and starts from `variables`
    or, if it is a loaded model, from its own. `losses` maps a name to a weight, a function or both, in
    addition to the config's. `data` and `val_data` are paths, or indexable sets of triplets.
    """
    if isinstance(model, Interpolator):
        model, variables = model.module, dict(model.variables) if variables is None else variables
    if model is not None and not isinstance(model, Model):
        raise UserError(
            f"`model` must be an instance of a subclass of jaxvfi.Model, not {model!r:.80}. "
            "To start from a name or a file, use `init`."
        )
    if model is not None:  # In a notebook, a later class may have taken its name.
        MODEL_CLASSES[model.kind] = type(model)
    for name, loss in (losses or {}).items():
        fields[f"loss.{name}"] = _registered_weight(name, loss)
    sources = {"data": data, "val_data": val_data}
    objects = {
        name: open_indexable(source, name)
        for name, source in sources.items()
        if not isinstance(source, str | os.PathLike | None)
    }
    fields |= {name: FROM_PYTHON if name in objects else s for name, s in sources.items() if s is not None}
    plan = plan_run(config, fields, workdir, reduced=reduced, model=model, variables=variables)
    if objects:
        paths = plan.config.data
        val = objects.get("val_data") or (open_dataset(paths.val_path) if paths.val_path else None)
        plan = replace(plan, sets=(objects.get("data") or open_dataset(paths.path), val))
    return Trained(**vars(run.train(plan, reporter)), directory=plan.directory)


def _registered_weight(name: str, loss: Any) -> Any:
    match (1.0, loss) if callable(loss) else loss:
        case (weight, function) if callable(function):
            register_loss(name)(function)
            return weight
        case tuple() | list():
            raise UserError(f"The loss '{name}' must be a weight, a function, or (weight, function).")
    return loss
