"""Where the state and the batches lie on the devices, and the train step compiled for that."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import jax
import numpy as np
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxvfi.compiling import built_for, compiler_options
from jaxvfi.data.batch import FLOW_STRIDE, Batch
from jaxvfi.errors import UserError
from jaxvfi.models.contract import Variables
from jaxvfi.training.config import Config
from jaxvfi.training.state import RUN_ONCE, TrainState, initial_state, state_shapes
from jaxvfi.training.step import train_step

_AXIS = "devices"
_SMALLEST_SHARDED = 1024


@dataclass(frozen=True)
class Placement:
    config: Config
    mesh: Mesh
    state: TrainState
    """The shape, type and sharding of each array."""

    @classmethod
    def of(cls, config: Config) -> "Placement":
        mesh = Mesh(np.array(_usable_devices(config)), (_AXIS,), axis_types=(AxisType.Auto,))

        def place(array: jax.ShapeDtypeStruct) -> jax.ShapeDtypeStruct:
            spec = _split(array, mesh.size) if config.run.shard_state else PartitionSpec()
            return jax.ShapeDtypeStruct(array.shape, array.dtype, sharding=NamedSharding(mesh, spec))

        return cls(config, mesh, jax.tree.map(place, state_shapes(config)))

    @property
    def device(self) -> Any:
        """One that stands for them all."""
        return self.mesh.devices[0]

    @property
    def simulated(self) -> bool:
        """Whether the devices are only slices of the hosts' CPUs."""
        return self.device.platform == "cpu" and self.mesh.size > jax.process_count()

    @property
    def description(self) -> str:
        device, count, hosts = self.device, self.mesh.size, jax.process_count()
        simulated = "simulated " * self.simulated
        return f"{count} {simulated}{device.device_kind} device{'s' * (count > 1)}" + f" on {hosts} hosts" * (
            hosts > 1
        )

    def new_state(self, variables: Variables) -> TrainState:
        build = jax.jit(
            partial(initial_state, self.config),
            out_shardings=self._state_shardings,
            compiler_options=RUN_ONCE,
        )
        return build(jax.device_get(variables))

    def put(self, batch: Batch) -> Batch:
        """This host's slice of a batch becomes its part of the global one."""
        return jax.tree.map(partial(jax.make_array_from_process_local_data, self._batch_sharding), batch)

    def step_arguments(self) -> tuple[TrainState, Batch, Any]:
        """The shapes of the state, a global batch and the learning rate."""
        config, crop = self.config, self.config.data.crop

        def examples(dtype: Any, *shape: int) -> jax.ShapeDtypeStruct:
            return jax.ShapeDtypeStruct((config.batch_size, *shape), dtype, sharding=self._batch_sharding)

        def flow(stride: int) -> jax.ShapeDtypeStruct:
            return examples(np.float16, crop // stride, crop // stride, 4)

        batch = Batch(
            examples(np.uint8, 3, crop, crop, 3),
            examples(np.float32),
            flow(config.needs.flow.training_stride) if config.needs.flow else None,
            flow(FLOW_STRIDE) if config.needs.teacher else None,
        )
        return self.state, batch, jax.ShapeDtypeStruct((), np.float32, sharding=self._replicated)

    def jit_step(self, platform: str = "") -> Any:
        """For the mesh's own platform, unless another is named."""
        return jax.jit(
            built_for(platform or self.device.platform, partial(train_step, self.config)),
            out_shardings=(self._state_shardings, self._replicated),
            donate_argnums=0,
        )

    def compile_step(self) -> Any:
        return self.jit_step().lower(*self.step_arguments()).compile(compiler_options(self.device.platform))

    @property
    def _state_shardings(self) -> TrainState:
        return jax.tree.map(lambda array: array.sharding, self.state)

    @property
    def _batch_sharding(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec(_AXIS))

    @property
    def _replicated(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())


def _usable_devices(config: Config) -> list[Any]:
    """In the order of their hosts, which is the order of the hosts' slices of a batch."""
    devices = sorted(jax.devices(), key=lambda device: device.process_index)
    examples = config.batch_size // config.accumulation
    if jax.process_count() == 1:
        limit = min(config.run.devices or len(devices), len(devices))
        return devices[: max(count for count in range(1, limit + 1) if examples % count == 0)]
    if examples % len(devices):
        raise UserError(
            f"batch_size / accumulation is {examples}, not a multiple of the {len(devices)} devices."
        )
    return devices


def _split(array: jax.ShapeDtypeStruct, count: int) -> PartitionSpec:
    """Along the longest axis that divides evenly. Small arrays are not worth the communication."""
    axes = [axis for axis, length in enumerate(array.shape) if length % count == 0]
    if not axes or array.size < _SMALLEST_SHARDED:
        return PartitionSpec()
    return PartitionSpec(*[None] * max(axes, key=lambda axis: array.shape[axis]), _AXIS)
