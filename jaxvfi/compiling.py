"""How the project's outermost `jax.jit` calls compile."""

COMPILER_OPTIONS = {
    # By default XLA's CPU back end hands reductions, and the arithmetic that feeds them, to a library
    # that is over ten times slower on images with few channels. Other back ends ignore the option.
    "xla_cpu_experimental_ynn_fusion_type": "LIBRARY_FUSION_TYPE_DOT",
    # JAX 0.10 would drop the barriers of `ops.channels.hold` before it fuses.
    "xla_disable_hlo_passes": "cse_barrier_expander",
}
