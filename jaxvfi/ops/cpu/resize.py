"""Resizing in loops of its own. Pooling is from slices, which a CPU runs faster than a reduction."""

from jaxtyping import Array

from jaxvfi.ops.cpu.barriers import hold
from jaxvfi.ops.resize import average_pool, between_pixels, mean_of_phases


@average_pool.cpu_form
def _average_pool(image: Array, factor: int) -> Array:
    return hold(mean_of_phases(hold(image), factor, tuple(range(factor))))


@between_pixels.cpu_form
def _between_pixels(image: Array, factor: int, axis: int) -> Array:
    return hold(between_pixels.plain(hold(image), factor, axis))
