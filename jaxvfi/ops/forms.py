"""The switch between an op's plain form, which runs anywhere and under every transform, and its CPU form.

Ops are plain unless they are traced inside `jaxvfi.ops.cpu.tuned`, which is for programs built for a CPU.
"""

import os
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar

import jax

P = ParamSpec("P")
R = TypeVar("R")

# Unlike a variable, these are part of the key under which JAX keeps a trace.
on_cpu = jax.make_user_context(False)
_forced_plain = jax.make_user_context(os.environ.get("JAXVFI_PLAIN_OPS", "0") not in ("", "0"))


def plain_forms() -> AbstractContextManager[Any]:
    """Programs built in this context are plain on a CPU too. `JAXVFI_PLAIN_OPS=1` does so for a process."""
    return _forced_plain(True)


def is_forced_plain() -> bool:
    return bool(_forced_plain.value)


class Op(Generic[P, R]):
    """Decorates a plain form. `jaxvfi.ops.cpu` gives it a second, with the same values and gradients."""

    def __init__(self, plain: Callable[P, R]) -> None:
        self.plain = self._cpu = plain
        update_wrapper(self, plain)

    def __call__(self, *arguments: P.args, **options: P.kwargs) -> R:
        return (self._cpu if on_cpu.value else self.plain)(*arguments, **options)

    def cpu_form(self, form: Callable[P, R]) -> Callable[P, R]:
        self._cpu = form
        return form
