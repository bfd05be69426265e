"""A sweep as a table and a plot."""

from collections.abc import Sequence
from pathlib import Path

from matplotlib.figure import Figure

from jaxvfi.experiments.scaling import Measurement
from jaxvfi.files import atomic_path
from jaxvfi.tables import text_table

# Each figure's field, heading, and the factor that brings it to the heading's unit.
_FIGURES = (
    ("examples_per_second", "Examples/s", 1),
    ("efficiency", "Efficiency %", 100),
    ("compile_seconds", "Compile s", 1),
    ("memory_bytes", "MB/device", 1e-6),
    ("input_wait", "Input wait %", 100),
)
_SIMULATED = "Simulated devices share one CPU: they show that the step runs, not how real hardware scales."


def scaling_table(results: Sequence[Measurement]) -> str:
    rows = [
        (_devices(result), result.real_precision, str(result.batch_size), *_cells(result))
        for result in results
    ]
    table = text_table(("Devices", "Precision", "Batch", *(heading for _, heading, _ in _FIGURES)), rows, 2)
    return f"{table}\n\n{_SIMULATED}" if any(result.simulated for result in results) else table


def write_plot(path: Path, results: Sequence[Measurement]) -> None:
    """A panel for each figure against the device count, with a line for each batch size and precision."""
    figure = Figure(figsize=(16, 3.8), layout="constrained")
    lines: dict[str, list[Measurement]] = {}
    for result in results:
        if result.examples_per_second is not None:
            lines.setdefault(f"batch {result.batch_size}, {result.precision}", []).append(result)
    simulated = any(result.simulated for result in results)
    for axes, (field, heading, factor) in zip(figure.subplots(1, len(_FIGURES)), _FIGURES, strict=True):
        for label, line in lines.items():
            values = [factor * getattr(result, field) for result in line]
            axes.plot([result.devices for result in line], values, "o-", label=label, clip_on=False)
        axes.set(title=heading, xlabel=f"{'simulated ' * simulated}{results[0].device_kind} devices")
        axes.set_xticks(sorted({result.devices for result in results}))
        axes.set_ylim(0, 1.05 * axes.get_ylim()[1])
    figure.legend(*axes.get_legend_handles_labels(), loc="outside right center")
    if simulated:
        figure.suptitle(_SIMULATED)
    with atomic_path(path) as temporary:
        figure.savefig(temporary, dpi=100)


def _devices(result: Measurement) -> str:
    return f"{result.devices} {result.device_kind}" + " (simulated)" * result.simulated


def _cells(result: Measurement) -> list[str]:
    if result.examples_per_second is None:
        return ["out of memory"] + ["-"] * (len(_FIGURES) - 1)
    return [f"{factor * getattr(result, field):.1f}" for field, _, factor in _FIGURES]
