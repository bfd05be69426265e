"""Every field of a config with its value and meaning, from the dataclasses and their docstrings."""

import ast
import dataclasses
import inspect
import json
import textwrap
import typing
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

from jaxvfi.models.contract import Model
from jaxvfi.schema import field_types
from jaxvfi.training.config import build_config
from jaxvfi.training.losses.registry import ADVERSARIAL, CROP, LOSSES, LossConfig
from jaxvfi.training.recipes import read_recipe

_WIDTH, _INDENT = 110, 40


def field_help(name: str) -> str:
    """The values are those of the full recipe."""
    table = read_recipe(name)
    table.pop("demo", None)
    table.pop("architecture_from_init", None)
    has_model = "model" in table
    config = build_config(table if has_model else {**table, "model": {"kind": "blend"}})
    lines = [f"fields, with their values in {name}:"]
    for field, value, meaning in sorted(_fields(config, ""), key=lambda row: "." in row[0]):
        if has_model or not field.startswith("model."):
            lead = f"  --{field} {json.dumps(value, default=repr)}"
            if len(lead) + 2 > _INDENT and meaning:
                lines.append(lead)
                lead = ""
            lines += textwrap.wrap(
                meaning, _WIDTH, initial_indent=lead.ljust(_INDENT), subsequent_indent=" " * _INDENT
            ) or [lead]
    return "\n".join(lines)


def _fields(section: Any, prefix: str) -> Iterator[tuple[str, Any, str]]:
    meanings = _meanings(type(section))
    if isinstance(section, LossConfig):
        meanings = {name: (loss.function.__doc__ or "").split("\n\n")[0] for name, loss in LOSSES.items()}
        for name, meaning in (meanings | ADVERSARIAL).items():
            yield prefix + name, section.weights.get(name, 0.0), " ".join(meaning.split())
        yield prefix + CROP, section.perceptual_crop, _meanings(LossConfig)[CROP]
        return
    if isinstance(section, Model):
        yield f"{prefix}kind", section.kind, "The architecture. The rest of [model] are its fields."
    for name, annotation in field_types(section).items():
        value, meaning = getattr(section, name), meanings.get(name, "")
        if dataclasses.is_dataclass(value):
            yield from _fields(value, f"{prefix}{name}.")
            continue
        if typing.get_origin(annotation) is typing.Literal:
            meaning = f"One of {', '.join(map(str, typing.get_args(annotation)))}. {meaning}"
        yield prefix + name, value, " ".join(meaning.split())


def _meanings(cls: type) -> dict[str, str]:
    """The string that follows each field, which Python itself does not keep."""
    meanings = {}
    for base in filter(dataclasses.is_dataclass, reversed(cls.__mro__)):
        try:
            definition: Any = ast.parse(textwrap.dedent(inspect.getsource(base))).body[0]
        except (OSError, TypeError):  # It was typed at a prompt.
            continue
        for pair in pairwise(definition.body):
            match pair:
                case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                    meanings[name] = text
    return meanings
