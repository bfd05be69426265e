"""Frozen dataclasses to and from plain mappings, with errors that name the field."""

import dataclasses
import inspect
import types
import typing
from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
import numpy as np

from jaxvfi.errors import UserError, suggestion

T = TypeVar("T")

# Fields of a Flax module that say where and how it runs, not what it is.
_RUNTIME_FIELDS = frozenset({"parent", "name", "dtype"})


def field_types(cls: Any) -> dict[str, Any]:
    """The fields that a user may set, with their types."""
    return {
        field.name: _resolved(cls, field)
        for field in dataclasses.fields(cls)
        if field.init and field.name not in _RUNTIME_FIELDS
    }


def _resolved(cls: Any, field: dataclasses.Field[Any]) -> Any:
    """Under `from __future__ import annotations` a type is text, to be read where it was written."""
    if not isinstance(field.type, str):
        return field.type
    bases = (cls if isinstance(cls, type) else type(cls)).__mro__
    owner = next(base for base in bases if field.name in inspect.get_annotations(base))
    alone = type("Alone", (), {"__annotations__": {field.name: field.type}, "__module__": owner.__module__})
    return typing.get_type_hints(alone)[field.name]


def section_type(annotation: Any) -> Any | None:
    """The dataclass in an annotation `X` or `X | None`, if there is one."""
    options = typing.get_args(annotation) if isinstance(annotation, types.UnionType) else (annotation,)
    return next((option for option in options if dataclasses.is_dataclass(option)), None)


def from_mapping(cls: type[T], values: Mapping[str, Any], prefix: str = "") -> T:
    """Build `cls`. Strings convert to the field's type; a partial section updates the field's default."""
    known = field_types(cls)
    defaults = {field.name: field.default for field in dataclasses.fields(typing.cast(Any, cls))}
    arguments = {}
    for name, value in values.items():
        if name not in known:
            raise UserError(f"Unknown field '{prefix}{name}'. {suggestion(name, known)}")
        section = section_type(known[name])
        if section and isinstance(value, Mapping):
            base = to_mapping(defaults[name]) if dataclasses.is_dataclass(defaults[name]) else {}
            arguments[name] = from_mapping(section, {**base, **value}, f"{prefix}{name}.")
        else:
            arguments[name] = converted(value, known[name], prefix + name)
    for field in dataclasses.fields(typing.cast(Any, cls)):
        is_required = field.default is field.default_factory is dataclasses.MISSING
        if is_required and field.name in known.keys() - arguments.keys():
            raise UserError(f"Field '{prefix}{field.name}' has no default, so it must be given.")
    return cls(**arguments)


def to_mapping(instance: Any) -> dict[str, Any]:
    """The inverse of `from_mapping`, fit for TOML and JSON. Fields that are None are left out."""
    values = {name: getattr(instance, name) for name in field_types(instance)}
    return {
        name: to_mapping(value) if dataclasses.is_dataclass(value) else _as_lists(value)
        for name, value in values.items()
        if value is not None
    }


def _as_lists(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_as_lists(item) for item in value]
    return value.item() if isinstance(value, np.generic) else value


def _as_tuples(value: Any) -> Any:
    """So that a module with a `Sequence` field can be hashed."""
    return tuple(map(_as_tuples, value)) if isinstance(value, list) else value


def converted(value: Any, annotation: Any, name: str) -> Any:
    try:
        return _as_tuples(msgspec.convert(value, annotation, strict=False))
    except msgspec.ValidationError as error:
        is_choice = typing.get_origin(annotation) is typing.Literal
        reason = suggestion(str(value), map(str, typing.get_args(annotation))) if is_choice else f"{error}."
        raise UserError(f"Field '{name}' cannot be {value!r}. {reason}") from error
