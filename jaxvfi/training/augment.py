"""Flips, turns, time reversal and colour order, on the device, for frames, flows and t together."""

from collections.abc import Callable
from itertools import permutations

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Int

from jaxvfi.data.batch import Batch
from jaxvfi.training.config import AugmentConfig

_COLOUR_ORDERS = np.array(list(permutations(range(3))))


def augment(batch: Batch, key: Array, config: AugmentConfig) -> Batch:
    """What happens to example i depends on the key and on i alone."""
    draws = jax.random.bits(key, batch.t.shape, jnp.uint32)
    moves = (
        (mirror, config.flip),
        (upend, config.flip),
        (transpose, config.turn),
        (reverse, config.reverse),
    )
    for bit, (move, enabled) in enumerate(moves):
        if enabled:
            batch = _choose((draws >> bit) & 1 == 1, move(batch), batch)
    if config.permute_colours:
        batch = _permute_colours(batch, (draws >> len(moves)) % len(_COLOUR_ORDERS))
    return batch


def mirror(batch: Batch) -> Batch:
    signs = np.array([-1, 1, -1, 1], np.int8)
    return _moved(batch, batch.frames[..., ::-1, :], lambda flow: flow[:, :, ::-1] * signs)


def upend(batch: Batch) -> Batch:
    signs = np.array([1, -1, 1, -1], np.int8)
    return _moved(batch, batch.frames[:, :, ::-1], lambda flow: flow[:, ::-1] * signs)


def transpose(batch: Batch) -> Batch:
    return _moved(batch, batch.frames.swapaxes(2, 3), lambda flow: _reorder(flow.swapaxes(1, 2), 1, 0, 3, 2))


def reverse(batch: Batch) -> Batch:
    """The two directions of each flow trade places. Negating would leave vectors at the wrong frame."""
    return _moved(batch, batch.frames[:, ::-1], lambda flow: _reorder(flow, 2, 3, 0, 1))._replace(
        t=1 - batch.t
    )


def _moved(batch: Batch, frames: Array, move_flow: Callable[[Array], Array]) -> Batch:
    return Batch(frames, batch.t, *jax.tree.map(move_flow, (batch.flow, batch.teacher)))


def _reorder(array: Array, *channels: int) -> Array:
    return jnp.stack([array[..., channel] for channel in channels], axis=-1)


def _choose(chosen: Bool[Array, " b"], changed: Batch, unchanged: Batch) -> Batch:
    def select(new: Array, old: Array) -> Array:
        return jnp.where(chosen.reshape(-1, *[1] * (old.ndim - 1)), new, old)

    return jax.tree.map(select, changed, unchanged)


def _permute_colours(batch: Batch, choice: Int[Array, " b"]) -> Batch:
    order = jnp.asarray(_COLOUR_ORDERS)[choice].reshape(-1, 1, 1, 1, 3)
    red, green, blue = jnp.split(batch.frames, 3, axis=-1)
    return batch._replace(frames=jnp.where(order == 0, red, jnp.where(order == 1, green, blue)))
