"""Measure training throughput over device counts, batch sizes and precisions."""

import argparse
from dataclasses import asdict, replace
from pathlib import Path

from jaxvfi.cli.train import add_shared_arguments, prepare
from jaxvfi.errors import UserError
from jaxvfi.files import check_writable, local_path, write_json
from jaxvfi.precision import PRECISIONS

TAKES_CONFIG_FIELDS = True


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Config fields follow as for `train`. Without --data, the demonstration is measured."
    add = parser.add_argument
    add("--config", metavar="NAME", required=True, help="a named config or a TOML file")
    add("--devices", type=int, nargs="+", metavar="N", help="default: 1, 2, 4 and so on, up to all")
    add(
        "--batch-sizes",
        "--batch-size",
        type=int,
        nargs="+",
        metavar="N",
        help="default: the config's, and twice it",
    )
    add(
        "--precisions",
        "--precision",
        nargs="+",
        choices=PRECISIONS,
        default=["float32", "bfloat16"],
        help="default: float32 and bfloat16",
    )
    add("--timed-steps", type=int, default=10, metavar="N", help="default: 10")
    add(
        "--input-only",
        type=int,
        nargs="*",
        metavar="THREADS",
        help="time the loader alone, on these numbers of threads (default: 1, 2, 4 and so on)",
    )
    add("--simulate", type=int, metavar="N", help="split the CPU into N simulated devices, and use those")
    add("-o", "--output", "--workdir", type=Path, metavar="DIR", help="default: runs/scale-NAME")
    add("--json", type=Path, metavar="FILE", help="default: DIR/scale.json; the plot is DIR/scale.png")
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> None:
    folder = local_path(arguments.output or Path("runs", f"scale-{Path(arguments.config).stem}"))
    json_path, plot_path = arguments.json or folder / "scale.json", folder / "scale.png"
    check_writable(json_path)
    check_writable(plot_path)
    if arguments.simulate is not None:
        _simulate(arguments.simulate)
    prepare(arguments)
    from jaxvfi.cli.console import console_reporter
    from jaxvfi.experiments.loading_speed import loading_table, measure_loading
    from jaxvfi.experiments.scaling import default_device_counts, sweep
    from jaxvfi.experiments.scaling_report import scaling_table, write_plot
    from jaxvfi.training.hosts import is_primary
    from jaxvfi.training.plan import plan_run
    from jaxvfi.training.recipes import parse_fields

    plan = plan_run(arguments.config, parse_fields(arguments.fields), folder, reduced=arguments.reduced)
    counts = arguments.devices or default_device_counts()
    sizes = arguments.batch_sizes or [plan.config.batch_size, 2 * plan.config.batch_size]
    if arguments.input_only is not None:
        with console_reporter() as reporter:
            speeds = measure_loading(
                replace(plan.config, batch_size=sizes[0]), arguments.input_only, reporter
            )
        print(loading_table(speeds))
        if arguments.json:
            write_json(arguments.json, [asdict(speed) for speed in speeds])
        return
    with console_reporter() as reporter:
        for note in plan.notes:
            reporter.say(note)
        results = sweep(plan.config, counts, sizes, arguments.precisions, arguments.timed_steps, reporter)
    if is_primary():
        print(scaling_table(results))
        write_json(json_path, [asdict(result) for result in results])
        write_plot(plot_path, results)
        print(f"Wrote {json_path} and {plot_path}.")


def _simulate(count: int) -> None:
    import jax

    if not 1 <= count <= 256:
        raise UserError(f"--simulate takes from 1 to 256 devices, not {count}.")
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", count)
