"""Models to and from the `[model]` table of a config or weights file."""

import pkgutil
from collections.abc import Mapping
from importlib import import_module
from typing import Any

import jaxvfi.models
from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.contract import MODEL_CLASSES, Model
from jaxvfi.schema import from_mapping, to_mapping


def model_class(kind: str) -> type[Model]:
    """Only this package's modules are imported, so a name read from a file never chooses code to run."""
    if kind not in MODEL_CLASSES:
        for module in pkgutil.iter_modules(jaxvfi.models.__path__, "jaxvfi.models."):
            import_module(module.name)
    if kind not in MODEL_CLASSES:
        raise UserError(f"Unknown kind of model '{kind}'. {suggestion(kind, MODEL_CLASSES)}")
    return MODEL_CLASSES[kind]


def build_model(settings: Mapping[str, Any]) -> Model:
    fields = dict(settings)
    return from_mapping(model_class(str(fields.pop("kind", ""))), fields, "model.")


def model_settings(model: Model) -> dict[str, Any]:
    return {"kind": model.kind, **to_mapping(model)}
