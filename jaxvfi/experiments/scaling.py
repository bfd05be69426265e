"""Training throughput over device counts, batch sizes and precisions."""

import itertools
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

import jax
from jax.experimental.compilation_cache import compilation_cache

from jaxvfi.data.batch import Batch
from jaxvfi.errors import UserError
from jaxvfi.models.contract import Variables
from jaxvfi.precision import real_precision
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.training.config import Config
from jaxvfi.training.placement import Placement
from jaxvfi.training.run import open_data, place
from jaxvfi.training.stepper import Stepper
from jaxvfi.training.warm_start import starting_variables

_WARM_UP_STEPS = 2


@dataclass(frozen=True)
class Measurement:
    """The figures are None where the step did not fit in memory."""

    devices: int
    device_kind: str
    simulated: bool
    batch_size: int
    precision: str
    real_precision: str
    """What the device makes of `precision`."""
    examples_per_second: float | None = None
    efficiency: float | None = None
    """Throughput per device, over that of the fewest devices at this batch size and precision."""
    compile_seconds: float | None = None
    memory_bytes: int | None = None
    """What the compiler sets aside on each device for a step: state, batch and temporaries."""
    input_wait: float | None = None
    skipped: int = 0
    """Updates that were not finite."""


def default_device_counts() -> list[int]:
    """Powers of two and all devices. A run over several hosts always uses all of them."""
    total = jax.device_count()
    return [total] if jax.process_count() > 1 else sorted({2**n for n in range(total.bit_length())} | {total})


def sweep(
    config: Config,
    device_counts: Sequence[int],
    batch_sizes: Sequence[int],
    precisions: Sequence[Any],
    timed_steps: int = 10,
    reporter: Reporter = SILENT,
) -> list[Measurement]:
    """Time the real train step, fed by the real data, for every combination."""
    _check(device_counts, timed_steps)
    config = replace(config, steps=_WARM_UP_STEPS + timed_steps + 1)
    placements = []
    for batch_size, precision, count in itertools.product(
        batch_sizes, precisions, sorted(set(device_counts))
    ):
        run = replace(config.run, devices=count)
        placement = place(replace(config, batch_size=batch_size, precision=precision, run=run))
        if placement.mesh.size == count:
            placements.append(placement)
        else:
            reporter.say(
                f"Left out {precision} batches of {batch_size} on {count} devices: they do not divide."
            )
    if not placements:
        raise UserError("None of these batch sizes divides over these devices.")

    data = {size: open_data(replace(config, batch_size=size), reporter) for size in batch_sizes}
    variables = starting_variables(config.model, config.init, config.seed, reporter)
    results: list[Measurement] = []
    for placement in placements:
        reporter.progress("Measuring", len(results), len(placements))
        batches = data[placement.config.batch_size].loader.batches(
            0, jax.process_index(), jax.process_count()
        )
        results.append(measure(placement, variables, batches, timed_steps))
    reporter.progress("Measuring", len(results), len(placements))
    return [_with_efficiency(result, results) for result in results]


def measure(placement: Placement, variables: Variables, batches: Iterator[Batch], steps: int) -> Measurement:
    config, mesh = placement.config, placement.mesh
    setting = Measurement(
        mesh.size,
        placement.device.device_kind,
        placement.simulated,
        config.batch_size,
        config.precision,
        real_precision(config.precision, placement.device),
    )
    try:
        with _without_compilation_cache():
            started = time.perf_counter()
            train_step = placement.compile_step()
            compile_seconds = time.perf_counter() - started
        stepper = Stepper(placement, train_step, placement.new_state(variables), batches)
        for count in (_WARM_UP_STEPS, steps):
            for _ in range(count):
                stepper.start(0)
            metrics, speed = stepper.wait(), stepper.report()
    except jax.errors.JaxRuntimeError as error:
        if "RESOURCE_EXHAUSTED" not in str(error):
            raise
        return setting
    sizes = train_step.memory_analysis()
    kept = sizes.argument_size_in_bytes + sizes.output_size_in_bytes - sizes.alias_size_in_bytes
    return replace(
        setting,
        examples_per_second=speed["examples_per_second"],
        input_wait=speed["input_wait"],
        compile_seconds=compile_seconds,
        skipped=int(metrics["skipped"]),
        memory_bytes=kept + sizes.temp_size_in_bytes,
    )


def _check(device_counts: Sequence[int], timed_steps: int) -> None:
    if timed_steps < 1:
        raise UserError(f"--timed-steps must be at least 1, not {timed_steps}.")
    for count in device_counts:
        if not 1 <= count <= jax.device_count():
            raise UserError(
                f"Cannot measure {count} devices: JAX sees {jax.device_count()}. --simulate N splits the CPU."
            )


@contextmanager
def _without_compilation_cache() -> Iterator[None]:
    """A program read from the cache would report no compile time."""

    def enable(enabled: bool) -> None:
        jax.config.update("jax_enable_compilation_cache", enabled)
        compilation_cache.reset_cache()

    before = jax.config.values["jax_enable_compilation_cache"]
    enable(False)
    try:
        yield
    finally:
        enable(before)


def _with_efficiency(result: Measurement, results: Sequence[Measurement]) -> Measurement:
    if result.examples_per_second is None:
        return result
    per_device = {
        other.devices: other.examples_per_second / other.devices
        for other in results
        if (other.batch_size, other.precision) == (result.batch_size, result.precision)
        and other.examples_per_second
    }
    return replace(result, efficiency=per_device[result.devices] / per_device[min(per_device)])
