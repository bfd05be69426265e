"""Deciding which values of a traced program a CPU stores.

XLA copies the arithmetic behind a value into each loop that uses it, and often cannot vectorise it there. An
optimisation barrier stops that. The CPU forms ask for some with `hold`; the rules here place the rest.
"""

from collections import defaultdict
from collections.abc import Callable
from typing import Any, TypeVar

import jax
from jax import lax
from jax.extend import core
from jaxtyping import Array

T = TypeVar("T")

_BARRIER = "optimization_barrier"
_LIBRARY_CALLS = {_BARRIER, "conv_general_dilated", "dot_general", "scatter-add", "scatter-max"}
_LIBRARY_CALLS |= {"scan", "while"}
"""Their operands and results are in memory in any case."""
_RENAMING = {"broadcast_in_dim", "reshape", "squeeze", "stop_gradient"}
"""If the size stays, the result is the operand's buffer."""
_FREE = _RENAMING | {"convert_element_type", "iota", "slice", "split", "unstack"}
_REORDERING = {"slice", "split", "unstack", "transpose", "reduce_sum", "reduce_max"}
"""Arithmetic that is fused into these is not vectorised."""
_MOST_GATHERS = 4
"""Nor is a loop with more gathers than this."""
_WORTH_SHARING = 3
"""A value that takes this many operations is stored if several loops use it."""
_FEWEST_ELEMENTS = 64


def hold(array: Array) -> Array:
    """The same array, computed once and stored; its gradient likewise."""
    return lax.optimization_barrier(array)


def with_barriers(function: Callable[[], T]) -> T:
    """Call it, with one barrier on each value that is held or that the rules pick.

    Never two: a buffer would then have two names, and XLA may overwrite it under one while reading the other.
    So a jitted CPU form, whose inside is left as it is, must not hold its own arguments or results.
    """
    traced, shapes = jax.make_jaxpr(function, return_shape=True)()
    return jax.tree.unflatten(jax.tree.structure(shapes), core.jaxpr_as_fun(_rewritten(traced))())


def _rewritten(program: Any) -> Any:
    jaxpr, steps, stored = getattr(program, "jaxpr", program), list[Any](), set[Any]()
    results = _flatten(jaxpr, {}, steps, stored)
    steps = _needed(steps, results)
    _choose(steps, stored, results)
    equations, is_behind_barrier = [], set[Any]()
    for step in steps:
        if _is_renaming(step) and step.invars[0] in is_behind_barrier:
            raw = {}
            is_behind_barrier.update(step.outvars)
        else:
            raw = {out: core.Var(out.aval) for out in step.outvars if out in stored}
            is_behind_barrier.update(raw)
        equations.append(step.replace(outvars=[raw.get(out, out) for out in step.outvars]))
        equations += [_TEMPLATE.replace(invars=[before], outvars=[out]) for out, before in raw.items()]
    rewritten = jaxpr.replace(eqns=equations, outvars=results)
    return rewritten if jaxpr is program else program.replace(jaxpr=rewritten)


def _flatten(jaxpr: Any, names: dict[Any, Any], steps: list[Any], stored: set[Any]) -> list[Any]:
    """Append its steps without their barriers, note what was held, and return its results."""

    def renamed(atoms: list[Any]) -> list[Any]:
        return [names.get(atom, atom) if isinstance(atom, core.Var) else atom for atom in atoms]

    for step in jaxpr.eqns:
        inputs, kind, params = renamed(step.invars), step.primitive.name, step.params
        if kind == _BARRIER and len(inputs) == 1:
            outputs = inputs
            stored.update(_variables(inputs))
        elif kind == "custom_vjp_call" and not params["call_jaxpr"].consts:
            body = params["call_jaxpr"].jaxpr
            outputs = _flatten(body, dict(zip(body.invars, inputs, strict=True)), steps, stored)
        else:
            if kind != "jit":
                bodies = {"jaxpr", "body_jaxpr"} & {*params}
                params = params | {key: _rewritten(params[key]) for key in bodies}
            outputs = [core.Var(out.aval) for out in step.outvars]
            steps.append(step.replace(invars=inputs, outvars=outputs, params=params))
        names.update(zip(step.outvars, outputs, strict=True))
    return renamed(jaxpr.outvars)


def _needed(steps: list[Any], results: list[Any]) -> list[Any]:
    """A step that nothing reads must not count as a user of a value."""
    used, kept = set(_variables(results)), []
    for step in reversed(steps):
        if step.effects or used.intersection(step.outvars):
            used.update(_variables(step.invars))
            kept.append(step)
    return kept[::-1]


def _choose(steps: list[Any], stored: set[Any], results: list[Any]) -> None:
    """Add the values that would stop a loop from vectorising, and the costly ones that loops share."""
    costs: dict[Any, int] = defaultdict(int)
    gathers: dict[Any, set[int]] = defaultdict(set)
    parts = [_primitives(step) for step in steps]
    for place, (step, own) in enumerate(zip(steps, parts, strict=True)):
        inputs = [value for value in _variables(step.invars) if value not in stored]
        if step.primitive.name in _REORDERING:
            stored.update(value for value in inputs if costs[value])
        if step.primitive.name == "transpose":
            stored.update(step.outvars)
        if len({gather for value in inputs for gather in gathers[value]}) > _MOST_GATHERS:
            stored.update(value for value in inputs if gathers[value] and costs[value] >= _WORTH_SHARING)
        if _LIBRARY_CALLS.isdisjoint(own):
            inputs = [value for value in inputs if value not in stored]
            for out in (out for out in step.outvars if out.aval.size >= _FEWEST_ELEMENTS):
                costs[out] = sum(name not in _FREE for name in own) + sum(costs[value] for value in inputs)
                gathers[out] = {gather for value in inputs for gather in gathers[value]}
                gathers[out] |= {place} if "gather" in own else set()
    loops: dict[Any, set[Any]] = defaultdict(set, {value: {value} for value in _variables(results)})
    for step, own in zip(steps[::-1], parts[::-1], strict=True):
        stored.update(out for out in step.outvars if len(loops[out]) > 1 and costs[out] >= _WORTH_SHARING)
        users = {loop for out in step.outvars for loop in ({out} if out in stored else loops[out])}
        for value in _variables(step.invars):
            loops[value] |= users if _LIBRARY_CALLS.isdisjoint(own) else {value}


def _primitives(step: Any) -> list[str]:
    """The step's own, or those inside it."""
    if step.primitive.name in _LIBRARY_CALLS:
        return [step.primitive.name]
    bodies = core.jaxprs_in_params(step.params)
    return [name for body in bodies for part in body.eqns for name in _primitives(part)] or [
        step.primitive.name
    ]


def _is_renaming(step: Any) -> bool:
    if step.primitive.name not in _RENAMING or not _variables(step.invars[:1]):
        return False
    return step.invars[0].aval.size == step.outvars[0].aval.size


def _variables(atoms: list[Any]) -> list[Any]:
    return [atom for atom in atoms if isinstance(atom, core.Var)]


(_TEMPLATE,) = jax.make_jaxpr(hold)(jax.ShapeDtypeStruct((), "float32")).eqns
