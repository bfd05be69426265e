"""Imports point one way, from the command line down to the ops. Those inside functions count too."""

import ast
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
# Each package may import those before it, and the modules at the top of jaxvfi, which import only the ops.
ORDER = [
    *("ops", "flow", "models", "weights", "inference", "video"),
    *("data", "evaluation", "inspection", "training", "experiments", "cli"),
]
DATA_ROOMS = ["sets", "sampling", "store"]
OWNERS = {
    "tensorflow": (),
    "tensorflow_datasets": ("jaxvfi.data",),
    "av": ("jaxvfi.video", "jaxvfi.data.sampling.compression"),
}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        match node:
            case ast.Import(names=names):
                yield from (alias.name for alias in names)
            case ast.ImportFrom(module=module, names=names):
                yield module
                yield from (f"{module}.{alias.name}" for alias in names)
            case ast.Call(func=ast.Name(id="import_module"), args=[ast.Constant(value=name)]):
                yield name


@pytest.fixture(scope="module")
def graph():
    """Without the front doors, which name everything."""
    paths = [path for path in (ROOT / "jaxvfi").rglob("*.py") if not path.stem.startswith("__")]
    return {".".join(path.relative_to(ROOT).with_suffix("").parts): set(imports_of(path)) for path in paths}


def upward(graph, parent, order):
    def rank(module):
        room = module.removeprefix(f"{parent}.").split(".")[0]
        return order.index(room) if module.startswith(f"{parent}.") and room in order else -1

    return [(module, name) for module in graph for name in graph[module] if rank(name) > rank(module)]


def test_every_package_has_its_place():
    assert {path.parent.name for path in (ROOT / "jaxvfi").glob("*/__init__.py")} == set(ORDER)


def test_no_import_points_up(graph):
    assert upward(graph, "jaxvfi", ORDER[1:]) == []
    from_ops = {name for module in graph if module.startswith("jaxvfi.ops.") for name in graph[module]}
    assert all(name.startswith("jaxvfi.ops") for name in from_ops if name.startswith("jaxvfi."))
    rooms = {module: names for module, names in graph.items() if module.startswith("jaxvfi.data.")}
    assert (
        upward(
            {module: rooms[module] for module in rooms if module.count(".") > 2}, "jaxvfi.data", DATA_ROOMS
        )
        == []
    )


def test_there_is_no_circle(graph):
    assert set(TopologicalSorter(graph).static_order()) >= graph.keys()


@pytest.mark.parametrize("library", OWNERS)
def test_a_heavy_library_stays_with_its_owner(graph, library):
    users = [module for module, names in graph.items() if library in {name.split(".")[0] for name in names}]
    assert [module for module in users if not module.startswith(OWNERS[library])] == []
