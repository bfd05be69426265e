"""Models to and from the `[model]` table of a config or weights file."""

import pkgutil
from collections.abc import Mapping
from dataclasses import fields
from importlib import import_module
from typing import Any

import jaxvfi.models
from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.contract import MODEL_CLASSES, Model, is_built_in
from jaxvfi.schema import field_types, from_mapping, to_mapping


def model_class(kind: str) -> type[Model]:
    """Only this package's modules are imported, so a name read from a file never chooses code to run."""
    if not (kind in MODEL_CLASSES and is_built_in(MODEL_CLASSES[kind])):
        for module in pkgutil.iter_modules(jaxvfi.models.__path__, "jaxvfi.models."):
            import_module(module.name)
    if kind not in MODEL_CLASSES:
        raise UserError(
            f"Unknown kind of model '{kind}'. {suggestion(kind, MODEL_CLASSES)} "
            "For a model of your own, add --import FILE, or in Python import it first."
        )
    return MODEL_CLASSES[kind]


def build_model(settings: Mapping[str, Any]) -> Model:
    values = dict(settings)
    return from_mapping(model_class(str(values.pop("kind", ""))), values, "model.")


def model_settings(model: Model) -> dict[str, Any]:
    """A field that no file can hold, such as a function, is left out, so it must be at its default."""
    stored, defaults = to_mapping(model), {field.name: field.default for field in fields(model)}
    settings = {name: value for name, value in stored.items() if _is_storable(value)}
    for name in field_types(model).keys() - settings.keys():
        if (value := getattr(model, name)) != defaults[name]:
            raise UserError(
                f"Field 'model.{name}' cannot be saved as {value!r:.60}. Make that its default in the "
                "class, or use a number, a string or a tuple of them."
            )
    return {"kind": model.kind, **settings}


def _is_storable(value: Any) -> bool:
    if isinstance(value, list | dict):
        return all(map(_is_storable, value.values() if isinstance(value, dict) else value))
    return isinstance(value, int | float | str)
