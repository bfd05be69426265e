"""Running code from outside the package, which a command does only where its own arguments name that code."""

import sys
from collections.abc import Callable, Iterable
from importlib import import_module
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType
from typing import Any

from jaxvfi.errors import UserError


def import_code(sources: Iterable[str]) -> None:
    """An error in the user's own code keeps its traceback."""
    for source in sources:
        _import(source)


def imported_function(name: str) -> Callable[..., Any]:
    """From `FILE_OR_MODULE:FUNCTION`."""
    source, _, attribute = name.rpartition(":")
    if not source:
        raise UserError(f"python:{name}: write it as python:FILE_OR_MODULE:FUNCTION.")
    if not callable(function := getattr(_import(source), attribute, None)):
        raise UserError(f"{source}: it has no function '{attribute}'.")
    return function


def _import(source: str) -> ModuleType:
    is_name = not source.endswith(".py") and all(part.isidentifier() for part in source.split("."))
    return _import_module(source) if is_name else _import_file(source)


def _import_module(name: str) -> ModuleType:
    _search(Path.cwd())
    try:
        return import_module(name)
    except ModuleNotFoundError as error:
        if not f"{name}.".startswith(f"{error.name}."):
            raise
        raise UserError(f"{name}: no such module. For a file, give its path, ending in .py.") from None


def _import_file(source: str) -> ModuleType:
    path = Path(source).expanduser().resolve()
    if not (path.is_file() and path.suffix == ".py"):
        raise UserError(f"{source}: no such Python file.")
    _search(path.parent)
    name = path.stem
    found = name.isidentifier() and name != "__main__" and find_spec(name)
    if found and found.origin and Path(found.origin).resolve() == path:
        return import_module(name)
    # Python cannot reach it by name, or another module has that name, as with a file called `random.py`.
    spec = spec_from_file_location(f"_imported_{name.replace('.', '_')}", path)
    assert spec and spec.loader
    sys.modules[spec.name] = module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _search(folder: Path) -> None:
    """Last, so that no file there can stand in for a library."""
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
