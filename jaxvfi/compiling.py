"""How the project's outermost programs compile, and how many of them a process keeps."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from functools import partial, wraps
from itertools import count
from typing import Any

import jax

from jaxvfi.allocator import release_freed_memory
from jaxvfi.hardware import expects_cpu
from jaxvfi.ops.cpu import tuned
from jaxvfi.ops.forms import P, R

# On a CPU a program takes tens of megabytes and hundreds of memory mappings, of which Linux allows 65,530.
_SHAPES_PER_MODEL = 12
_PROGRAMS = 64
_DROPS_PER_CLEARING = 32
"""JAX also keeps the trace of every `jnp` function for every shape, until all its caches are cleared."""


def compiler_options(platform: str, *, inference: bool = False) -> dict[str, Any]:
    """For a program that will run on a device of this platform."""
    if platform != "cpu":
        return {}
    # By default XLA hands reductions, and the arithmetic that feeds them, to a library that is over ten
    # times slower on images with few channels. It keeps only products and convolutions here.
    options = {
        "xla_cpu_experimental_ynn_fusion_type": (
            "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
        ),
    }
    if jax.__version_info__ < (0, 12):  # It may drop the barriers of `ops.cpu.barriers` before it fuses.
        options["xla_disable_hlo_passes"] = "cse_barrier_expander"
    if inference:  # Less data stays alive, so less of it crosses between cores. Training is slower with it.
        options["xla_cpu_scheduler_type"] = "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"
    return options


def built_for(platform: str, function: Callable[P, R]) -> Callable[P, R]:
    """`function` with the forms of the ops that suit a platform, to give to `jax.jit`."""
    return tuned(function) if platform == "cpu" else function


COMPILER_OPTIONS = compiler_options("cpu") if expects_cpu() else {}
"""For a `jax.jit` of your own, which may be written before JAX has started."""

_kept: OrderedDict[tuple[Hashable, Hashable], Callable[..., Any]] = OrderedDict()
"""By function and model, and then by the other static arguments and the shapes. The last used is last."""
_lock, _drops = threading.Lock(), count(1)


def program(*, static: int, inference: bool = False) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`jax.jit` for a function that meets frames of many sizes. Its first `static` arguments are static.

    The options follow the device that the arrays lie on, and the programs used longest ago are dropped.
    """

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def call(*arguments: Any) -> Any:
            fixed, traced = arguments[:static], arguments[static:]
            leaves = jax.tree.leaves(traced)
            platform, shapes = _platform(leaves), tuple(getattr(leaf, "shape", ()) for leaf in leaves)
            key = (function, fixed[:1]), (fixed[1:], platform, shapes)
            with _lock:
                if is_new := key not in _kept:
                    # JAX keeps a function's programs for as long as that very object lives.
                    bound = built_for(platform, partial(function, *fixed))
                    _kept[key] = jax.jit(
                        bound, compiler_options=compiler_options(platform, inference=inference)
                    )
                    _drop_oldest(key[0])
                _kept.move_to_end(key)
                jitted = _kept[key]
            result = jitted(*traced)
            if is_new:
                release_freed_memory()
            return result

        return call

    return decorate


def _platform(leaves: list[Any]) -> str:
    array = next((leaf for leaf in leaves if isinstance(leaf, jax.Array)), None)
    return jax.default_backend() if array is None else next(iter(array.devices())).platform


def _drop_oldest(family: Hashable) -> None:
    relatives = [key for key in _kept if key[0] == family]
    if len(relatives) > _SHAPES_PER_MODEL or len(_kept) > _PROGRAMS:
        del _kept[relatives[0] if len(relatives) > _SHAPES_PER_MODEL else next(iter(_kept))]
        if next(_drops) % _DROPS_PER_CLEARING == 0:
            jax.clear_caches()
