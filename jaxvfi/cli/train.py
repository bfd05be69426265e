"""Train a model, or fine-tune one. The same command resumes the run."""

import argparse
import signal
from importlib.util import find_spec

from jaxvfi.cli.imports import import_code
from jaxvfi.errors import UserError

TAKES_CONFIG_FIELDS = True

_FIELDS = """\
Any field of the config can follow, by its dotted name or its last part. The usual ones: --data PATH (without
it, a short demonstration runs), --val-data PATH, --steps N, --batch-size N, --init MODEL,
--learning-rate R, --minutes M. `--config NAME --help` lists them all.
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = _FIELDS
    parser.add_argument("-h", "--help", action="store_true", help="show this, and with --config every field")
    parser.add_argument("--config", metavar="NAME", help="a named config, such as eanet_aug, or a TOML file")
    parser.add_argument("--workdir", metavar="DIR", help="a folder or gs:// address (default: runs/NAME)")
    parser.add_argument("--print-config", action="store_true", help="print every field's value, and stop")
    add_shared_arguments(parser)


def add_shared_arguments(parser: argparse.ArgumentParser) -> None:
    """Those that `train`, `scale` and `compare` all take."""
    parser.add_argument("--reduced", action="store_true", help="use the demonstration's settings on --data")
    group = parser.add_argument_group("several hosts (run the same command on each)")
    group.add_argument("--distributed", action="store_true", help="let JAX find the TPU pod or Slurm job")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="or name the first host, with a free port")
    group.add_argument("--hosts", type=int, metavar="N", help="how many processes take part")
    group.add_argument("--host-index", type=int, metavar="I", help="which of them this is, from 0")


def more_help(arguments: argparse.Namespace) -> str:
    if not arguments.config:
        return ""
    from jaxvfi.training.field_help import field_help

    return f"\n{field_help(arguments.config)}\n"


def prepare(arguments: argparse.Namespace) -> None:
    """Check that training is installed, join the other hosts if there are any, and run `--import`."""
    if missing := [name for name in ("optax", "tensorboard", "tomli_w") if not find_spec(name)]:
        raise UserError(f"Training needs {', '.join(missing)}: install jaxvfi with its 'train' extra.")
    from jaxvfi.training.hosts import join_hosts

    place = arguments.coordinator, arguments.hosts, arguments.host_index
    if arguments.distributed or any(value is not None for value in place):
        join_hosts(*place)
    import_code(arguments.imports)


def run(arguments: argparse.Namespace) -> int:
    prepare(arguments)
    import tomli_w

    from jaxvfi.cli.console import console_reporter
    from jaxvfi.training.config import config_table
    from jaxvfi.training.hosts import is_primary
    from jaxvfi.training.plan import plan_run
    from jaxvfi.training.recipes import parse_fields
    from jaxvfi.training.run import summary, train

    plan = plan_run(
        arguments.config, parse_fields(arguments.fields), arguments.workdir, reduced=arguments.reduced
    )
    if arguments.print_config:
        print(tomli_w.dumps(config_table(plan.config)), end="")
        return 0
    with console_reporter() as reporter:
        result = train(plan, reporter)
    if is_primary():
        print(summary(result, plan.directory))
    return exit_status(result.stopped_by)


def exit_status(stopped_by: str) -> int:
    """The shell's usual status after a signal, so that a scheduler sees that the work is not done."""
    return 128 + signal.Signals[stopped_by] if stopped_by.startswith("SIG") else 0
