"""Trading time for memory, in any model."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any

from flax import linen as nn


def rematerialised_parts() -> AbstractContextManager[None]:
    """Each direct submodule keeps only its inputs, and runs again in the backward pass.

    One checkpoint around a whole model would save nothing: all of it would be computed again at once.
    """
    inside = False

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        nonlocal inside
        if inside or context.method_name != "__call__" or len(context.module.path) != 1:
            return call(*args, **kwargs)
        inside = True
        try:
            return nn.remat(lambda module: module(*args, **kwargs))(context.module)
        finally:
            inside = False

    return nn.intercept_methods(intercept)
