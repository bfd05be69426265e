"""From a config's name or file, and the fields typed after it, to TOML tables."""

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, get_origin

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

import jaxvfi
from jaxvfi.errors import UserError, suggestion
from jaxvfi.models.contract import Model
from jaxvfi.models.registry import model_class
from jaxvfi.schema import field_types, section_type
from jaxvfi.training.config import Config
from jaxvfi.training.losses.registry import ADVERSARIAL, CROP, LOSSES, LossConfig
from jaxvfi.weights.migrations import migrated

Table = dict[str, Any]

_PACKAGE = Path(jaxvfi.__file__).parent
SAMPLE = _PACKAGE / "sample" / "bunny.mp4"
CONFIGS = _PACKAGE / "configs" if (_PACKAGE / "configs").is_dir() else _PACKAGE.parent / "configs"

STORED_HEADER = "# The resolved config of the run in this directory."

_ALIASES = {"data": "data.path", "val_data": "data.val_path"}


def config_names() -> list[str]:
    return sorted(path.stem for path in CONFIGS.glob("*.toml"))


def read_recipe(name: str, children: tuple[Path, ...] = ()) -> Table:
    """A named config or a file, on top of what it `extends`: a name, or a path from the file's folder."""
    path = _locate(name, children[-1].parent if children else Path())
    if path in children:
        raise UserError(f"{path}: it extends itself")
    table = read_toml(path)
    if "extends" not in table:
        return table
    return merge(read_recipe(str(table.pop("extends")), (*children, path)), table)


def read_toml(path: Path) -> Table:
    try:
        text = path.read_text(encoding="utf-8-sig")
        table = tomllib.loads(text)
    except (OSError, UnicodeError, tomllib.TOMLDecodeError) as error:
        raise UserError(f"{path}: not a readable TOML file: {error}") from error
    if text.startswith(STORED_HEADER) and isinstance(table.get("model"), dict):
        table["model"] = migrated(table["model"])
    return table


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> Table:
    """Tables merge field by field, except that a model of another kind shares no fields with the old one."""
    if changes.get("kind", base.get("kind")) != base.get("kind"):
        return dict(changes)
    merged = dict(base)
    for name, value in changes.items():
        both_tables = isinstance(value, Mapping) and isinstance(base.get(name), Mapping)
        merged[name] = merge(base[name], value) if both_tables else value
    return merged


def parse_fields(words: Sequence[str]) -> dict[str, Any]:
    """`--name value`, `--name=value` and a bare `--name`, which means true."""
    texts: dict[str, str | None] = {}
    name = ""
    for word in words:
        if word.startswith("--"):
            name, equals, value = word[2:].partition("=")
            name = name.replace("-", "_")
            texts[name] = value if equals else None
        elif name and texts[name] is None:
            texts[name] = word
        else:
            raise UserError(f"Unexpected '{word}'. Set a field as --name value, and a list as --name 1,2,3.")
    return {name: True if text is None else text for name, text in texts.items()}


def plain_value(value: Any) -> Any:
    """A value from Python as TOML would give it: paths as text, and arrays as numbers or lists."""
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, Mapping):
        return {name: plain_value(item) for name, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [plain_value(item) for item in value]
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def field_table(fields: Mapping[str, Any], kind: str) -> Table:
    """Nest fields that are given by a dotted name, or by as much of its end as is unambiguous."""
    kind = str(fields.get("model.kind", fields.get("kind", kind)))
    known = {"model.kind": str, **dict(_leaves(Config, ""))}
    if kind:
        known.update(_leaves(model_class(kind), "model."))
    # Which losses a model returns is known only once it is built.
    known.update({name: float for name in fields if name.startswith("loss.") and name not in known})
    names = {name: _full_name(name, known) for name in fields}
    return unflatten_dict({full: _typed(fields[name], known[full]) for name, full in names.items()}, sep=".")


def describe(table: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} = {value}" for name, value in flatten_dict(dict(table), sep=".").items())


def _locate(name: str, folder: Path) -> Path:
    if name in config_names():
        return (CONFIGS / f"{name}.toml").resolve()
    path = folder / Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"{name}: no such config or file. {suggestion(name, config_names())}")
    return path.resolve()


def _leaves(cls: Any, prefix: str) -> Iterator[tuple[str, Any]]:
    for name, annotation in field_types(cls).items():
        section = section_type(annotation)
        if section is LossConfig:
            yield from ((f"{prefix}{name}.{term}", float) for term in (*LOSSES, *ADVERSARIAL))
            yield f"{prefix}{name}.{CROP}", int
        elif section is None:
            yield prefix + name, annotation
        elif section is not Model:
            yield from _leaves(section, f"{prefix}{name}.")


def _full_name(name: str, known: Mapping[str, Any]) -> str:
    name = _ALIASES.get(name, name)
    matches = [name] if name in known else [full for full in known if full.endswith(f".{name}")]
    if len(matches) > 1:
        raise UserError(f"--{name} could mean {' or '.join(f'--{full}' for full in matches)}.")
    if not matches:
        choices = (
            known if "." in name else {*_ALIASES, "config", "workdir", *(n.split(".")[-1] for n in known)}
        )
        raise UserError(f"Unknown field '{name}'. {suggestion(name, choices)}")
    return matches[0]


def _typed(value: Any, annotation: Any) -> Any:
    """Split lists, and read numbers such as .5 and 10_000. The schema converts every other string."""
    if isinstance(value, str) and annotation in (int, float):
        with suppress(ValueError):
            return annotation(value)
    if isinstance(value, str) and get_origin(annotation) in (tuple, list, Sequence):
        return value.strip("[]()").replace(",", " ").split()
    return value
