"""How the project's outermost `jax.jit` calls compile."""

from importlib.util import find_spec

import jax

CPU_ONLY = not any(map(find_spec, ("jax_plugins", "libtpu")))
"""No accelerator's plug-in is installed. Unlike asking for the devices, this starts nothing."""

# By default XLA's CPU back end hands reductions, and the arithmetic that feeds them, to a library that is
# over ten times slower on images with few channels. It keeps only products and convolutions here.
COMPILER_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": (
        "LIBRARY_FUSION_TYPE_INDIVIDUAL_DOT,LIBRARY_FUSION_TYPE_INDIVIDUAL_CONVOLUTION"
    ),
}

# Before 0.12, JAX may drop the barriers of `ops.channels.hold` before it fuses. This option is not
# particular to the CPU, so it is left out wherever an accelerator's plug-in is installed.
if jax.__version_info__ < (0, 12) and CPU_ONLY:
    COMPILER_OPTIONS["xla_disable_hlo_passes"] = "cse_barrier_expander"

# An order of operations that keeps less data alive, so that less of it crosses between cores. Training is
# slower with it.
INFERENCE_OPTIONS = COMPILER_OPTIONS | {"xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED"}
