"""The forms of the ops that XLA compiles best for a CPU. Models and losses never import them."""

from collections.abc import Callable
from functools import wraps

# Importing a module registers its forms.
from jaxvfi.ops.cpu import channels, convolution, resize, sampling, stencils  # noqa: F401
from jaxvfi.ops.cpu.barriers import with_barriers
from jaxvfi.ops.forms import P, R, is_forced_plain, on_cpu


def tuned(function: Callable[P, R]) -> Callable[P, R]:
    """The same function with the CPU forms, to give to `jax.jit`. Take gradients inside it."""

    @wraps(function)
    def call(*arguments: P.args, **options: P.kwargs) -> R:
        if is_forced_plain():
            return function(*arguments, **options)
        with on_cpu(True):
            return with_barriers(lambda: function(*arguments, **options))

    return call
