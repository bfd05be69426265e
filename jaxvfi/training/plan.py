"""What a training command means: its config, its directory and what the user should be told about them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from jaxvfi.allocator import use_one_heap
from jaxvfi.data.sets.dataset import Dataset
from jaxvfi.errors import UserError, suggestion
from jaxvfi.files import run_path
from jaxvfi.inference.loading import read_model
from jaxvfi.models.contract import Model, Variables
from jaxvfi.models.registry import build_model, model_settings
from jaxvfi.training.config import Config, build_config
from jaxvfi.training.losses.objective import unsupported_terms
from jaxvfi.training.recipes import (
    SAMPLE,
    Table,
    config_names,
    describe,
    field_table,
    merge,
    plain_value,
    read_recipe,
)
from jaxvfi.training.storage.directory import RunDirectory
from jaxvfi.training.warm_start import at_sizes_of, checked_variables, suits

FINE_TUNING_CONFIG = "finetune"
FROM_PYTHON = "<from Python>"
"""What a stored config has in place of a path, for data or weights that were Python objects."""
_BARE_RECIPE = {"loss": {"l1": 1.0}}
_DEMO_NOTE = (
    "No --data given, so this is a short demonstration on a bundled sample "
    "(Big Buck Bunny, Blender Foundation, CC BY 3.0)."
)


@dataclass(frozen=True)
class Plan:
    config: Config
    directory: Path
    notes: tuple[str, ...] = ()
    sets: tuple[Dataset, Dataset | None] | None = None
    """The training and validation data, where either is a Python object."""
    variables: Variables | None = None
    """The starting weights, where they are."""


def plan_run(
    config: str | Path | Mapping[str, Any] | None = None,
    fields: Mapping[str, Any] | None = None,
    workdir: str | Path | None = None,
    *,
    reduced: bool = False,
    model: Model | None = None,
    variables: Variables | None = None,
) -> Plan:
    """Later wins: the recipe, its `[demo]` table if there is no data, `model`, `fields`.

    `reduced` applies the `[demo]` table even if there is data.
    """
    use_one_heap()  # Now, since reading `init` starts JAX's threads.
    fields = {name: plain_value(value) for name, value in (fields or {}).items()}
    if variables is not None and fields.get("init"):
        raise UserError("Give the starting weights as `variables` or as `init`, not both.")
    name, table = _recipe(config, model, is_fine_tuning=variables is not None or bool(fields.get("init")))
    for section in ("model", "data", "loss", "demo"):
        if not isinstance(table.get(section, {}), dict):
            raise UserError(f"{name}: '{section}' must be a table, written [{section}].")
    demo, notes = table.pop("demo", None), []
    is_demo = not (table.get("data", {}).get("path") or {"data", "data.path", "path"} & fields.keys())
    if is_demo or reduced:
        if demo is None:
            raise UserError(f"{name} has no [demo] table, so it needs --data PATH and cannot be --reduced.")
        table = merge(table, demo)
        notes.append(f"Reduced settings: {describe(demo)}.")
    if is_demo:
        table = merge(table, {"data": {"path": str(SAMPLE)}})
        notes = [_DEMO_NOTE, *notes, f"For the full recipe: python train.py --config {name} --data PATH"]
    suffix = "-demo" if is_demo else "-reduced" * reduced
    directory = run_path(workdir or Path("runs", (model.kind if model else Path(name).stem) + suffix))

    if model is None and variables is None:
        planned = _with_init_and_fields(name, table, fields, directory, notes)
    else:
        # The recipe's own start is for the recipe's own model.
        table = {key: value for key, value in table.items() if key not in ("init", "architecture_from_init")}
        planned = _with_fields(_with_architecture(table, model, notes) if model else table, fields)
    if variables is not None:
        variables, checksum = checked_variables(planned.model, variables)
        planned = replace(planned, init=f"{FROM_PYTHON} {checksum:08x}")
    return Plan(_with_absolute_paths(planned), directory, tuple(notes), variables=variables)


def _recipe(config: Any, model: Model | None, is_fine_tuning: bool) -> tuple[str, Table]:
    if isinstance(config, Mapping):
        table = plain_value(config)
        name = str(table.pop("extends", ""))
        return name or "config", merge(read_recipe(name) if name else {}, table)
    if config or is_fine_tuning:
        return (name := str(config or FINE_TUNING_CONFIG)), read_recipe(name)
    if model is None:
        raise UserError(f"Give --config NAME, or --init MODEL to fine-tune. {suggestion('', config_names())}")
    return model.kind, dict(_BARE_RECIPE)


def _with_init_and_fields(
    name: str, table: Table, fields: Mapping[str, Any], directory: Path, notes: list[str]
) -> Config:
    follows_init = table.pop("architecture_from_init", False)
    if not (init := str(fields.get("init", table.get("init", "")))):
        return _with_fields(table, fields)
    # A run that has begun no longer depends on the model that it started from.
    stored = RunDirectory(directory).stored_config()
    begun = stored.model if stored and stored.init == init else None
    source = begun or read_model(init)[0]
    own = build_model(table["model"]) if "model" in table else None
    if own is None or (follows_init and own.kind == source.kind) or (begun and not suits(begun, own)):
        model, is_trusted = source, True
    else:
        # A config that names its own start has chosen it for its model.
        model, is_trusted = at_sizes_of(source, own), init == table.get("init")
    if model != own:
        notes.append(f"To fit {init}, the model is: {describe(model_settings(model))}.")
        table = _with_architecture(table, model, notes)
    config = _with_fields(table, fields)
    if not (is_trusted or suits(source, config.model)):
        raise UserError(
            f"{init}: it has no weights, or too few, that fit the '{config.model.kind}' model of {name}. "
            f"To fine-tune that '{source.kind}' model as it is, leave out --config."
        )
    return config


def _with_fields(table: Table, fields: Mapping[str, Any]) -> Config:
    return build_config(merge(table, field_table(fields, table.get("model", {}).get("kind", ""))))


def _with_architecture(table: Table, model: Model, notes: list[str]) -> Table:
    table = {**table, "model": model_settings(model)}
    config = build_config(table)
    changes: Table = {}
    if terms := unsupported_terms(model, config.loss):
        changes["loss"] = dict.fromkeys(terms, 0.0)
    if missing := -config.data.crop % model.size_multiple:
        changes["data"] = {"crop": config.data.crop + missing}
    if changes:
        notes.append(f"Changed to suit it: {describe(changes)}.")
    return merge(table, changes)


def _with_absolute_paths(config: Config) -> Config:
    """So that the stored config works from any folder. What is not on disk may be a TFDS name."""
    if not config.data.path:
        raise UserError("--data is empty. Give the path of a data set, a video or a folder of videos.")
    paths = {name: getattr(config.data, name) for name in ("path", "val_path")}
    found: dict[str, Any] = {
        name: str(Path(path).expanduser().resolve())
        for name, path in paths.items()
        if path and Path(path).expanduser().exists()
    }
    return replace(config, data=replace(config.data, **found))
