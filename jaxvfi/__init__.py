"""Video frame interpolation in JAX. Importing the package loads nothing until a name is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from jaxvfi.errors import UserError

if TYPE_CHECKING:
    from jaxvfi.inference.interpolator import Interpolator
    from jaxvfi.inference.loading import load

__all__ = ["Interpolator", "UserError", "load"]

_HOMES = {
    "Interpolator": "jaxvfi.inference.interpolator",
    "load": "jaxvfi.inference.loading",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'jaxvfi' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
