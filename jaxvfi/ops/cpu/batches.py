"""Whether a batch's examples may be joined into one array. That is faster on a CPU."""

import jax


def is_on_one_device(batch: int) -> bool:
    """Certainly so. Joining examples that are spread over devices would need communication."""
    return batch == 1 or jax.device_count() == 1
