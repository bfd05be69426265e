"""Train configs at an equal budget and tabulate them beside the papers' figures. The same command resumes."""

import argparse
from dataclasses import asdict
from pathlib import Path

from jaxvfi.cli.train import add_shared_arguments, exit_status, prepare
from jaxvfi.files import check_writable, run_path, write_json

TAKES_CONFIG_FIELDS = True

_ABLATIONS = [
    "eanet_aug",
    "eanet_concat",
    "eanet_two_stream",
    "eanet_no_edge",
    "eanet_no_attention",
    "eanet_no_refinement",
    "eanet_frame_disc",
    "eanet_edge_disc",
    "eanet_no_disc",
]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Config fields, such as --data and --steps, follow as for `train` and apply to every run."
    add = parser.add_argument
    add(
        "--configs",
        "--config",
        nargs="+",
        default=_ABLATIONS,
        metavar="NAME",
        help="default: EA-Net's ablations",
    )
    add("--seeds", type=int, default=1, metavar="N", help="train the first config N times, to show the noise")
    add("--repeat-all", action="store_true", help="train every config --seeds times")
    add("--test-data", nargs="+", default=[], metavar="PATH", help="also score the finished runs on these")
    add("--workdir", default="runs/compare", metavar="DIR", help="default: runs/compare")
    add("--json", type=Path, metavar="FILE", help="default: DIR/comparison.json")
    add_shared_arguments(parser)


def run(arguments: argparse.Namespace) -> int:
    folder = run_path(arguments.workdir)
    json_path = arguments.json or folder / "comparison.json"
    check_writable(json_path)
    prepare(arguments)
    from jaxvfi.cli.console import console_reporter
    from jaxvfi.evaluation.evaluate import open_test_sets
    from jaxvfi.experiments.comparison import plan_trials, score_trials, train_trials
    from jaxvfi.experiments.comparison_report import comparison_table
    from jaxvfi.training.hosts import is_primary
    from jaxvfi.training.recipes import parse_fields

    configs, fields = arguments.configs, parse_fields(arguments.fields)
    seeds = [arguments.seeds] + [arguments.seeds if arguments.repeat_all else 1] * (len(configs) - 1)
    trials = plan_trials(configs, seeds, fields, folder, arguments.reduced)
    test_sets = open_test_sets(arguments.test_data)
    with console_reporter() as reporter:
        if stopped_by := train_trials(trials, reporter):
            reporter.say(f"Stopped ({stopped_by}) and saved. The same command continues.")
            return exit_status(stopped_by)
        if not is_primary():
            return 0
        outcomes = score_trials(trials, test_sets, reporter)
    print(comparison_table(outcomes))
    write_json(json_path, [asdict(outcome) for outcome in outcomes])
    return 0
