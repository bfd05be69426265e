"""Pooling from slices, which a CPU runs several times faster than a reduction."""

from jaxtyping import Array

from jaxvfi.ops.resize import average_pool, mean_of_phases


@average_pool.cpu_form
def _average_pool(image: Array, factor: int) -> Array:
    return mean_of_phases(image, factor, list(range(factor)))
