"""Several processes as one run, on JAX's distributed runtime. With one process, all of this costs nothing."""

import os
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from numpy.typing import ArrayLike

from jaxvfi.errors import UserError


def join_hosts(coordinator: str | None, count: int | None, index: int | None) -> None:
    """Call it before anything else uses JAX. Without a coordinator, JAX finds the TPU pod or Slurm job."""
    explicit = coordinator is not None and count is not None and index is not None
    if explicit and not 0 <= index < count:  # type: ignore[operator]
        raise UserError(f"--host-index counts from 0, so it cannot be {index} with --hosts {count}.")
    on_loopback = (coordinator or "").startswith(("localhost:", "127.", "[::1]:"))
    # The service would take SIGTERM for itself, and nothing would stop until the loop listens for it.
    jax.config.update("jax_enable_preemption_service", False)
    try:
        jax.distributed.initialize(
            coordinator,
            count,
            index,
            local_device_ids=None if explicit else _own_gpus(),
            cluster_detection_method="deactivate" if explicit else None,
            # JAX would listen on every interface, even for a run that stays on this machine.
            coordinator_bind_address=coordinator if on_loopback else None,
        )
    except ValueError as error:
        raise UserError(f"Found no cluster: {error} Give --coordinator, --hosts and --host-index.") from error


def _own_gpus() -> list[int] | None:
    """All the GPUs that a task can see, if they are its alone. Else JAX takes the one at its rank."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES") or os.environ.get("ROCR_VISIBLE_DEVICES")
    if not visible or os.environ.get("JAX_LOCAL_DEVICE_IDS"):
        return None
    count = len(visible.split(","))
    # Slurm may name the type too, as in a100:2.
    is_bound = os.environ.get("SLURM_GPUS_PER_TASK", "").rpartition(":")[2] == str(count)
    is_alone = os.environ.get("SLURM_NTASKS", "") == os.environ.get("SLURM_STEP_NUM_NODES")
    return list(range(count)) if count == 1 or is_bound or is_alone else None


def is_primary() -> bool:
    """Whether this is the host that writes logs, weights and messages."""
    return jax.process_index() == 0


def from_all_hosts(values: ArrayLike) -> np.ndarray:
    """Every host's values, stacked, as float32. Every host must call it."""
    values = np.asarray(values, np.float32)
    return values[None] if jax.process_count() == 1 else multihost_utils.process_allgather(values)


def on_primary(action: Callable[[], Any]) -> None:
    """The primary host acts while the others wait. If it fails, they all stop."""
    failed = True
    try:
        if is_primary():
            action()
        failed = False
    finally:
        failed = bool(from_all_hosts(failed).any())
    if failed:
        raise UserError("The first host stopped with an error; see its output.")


def to_host(tree: Any) -> Any:
    """Whole NumPy copies of arrays that may be spread over hosts. Every host must call it."""

    def fetch(array: jax.Array) -> np.ndarray:
        at_hand = array.is_fully_addressable or array.is_fully_replicated
        # A copy, since on a CPU NumPy would share memory that the next step overwrites.
        return np.array(array if at_hand else multihost_utils.process_allgather(array, tiled=True))

    return jax.tree.map(fetch, tree)
