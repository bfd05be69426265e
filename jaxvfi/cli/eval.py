"""Score models on data sets: PSNR, SSIM, interpolation error, LPIPS and time per frame."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from jaxvfi.files import check_writable, write_json
from jaxvfi.precision import PRECISIONS

_PROTOCOL_FIELDS = ("gap", "positions", "every", "per_clip", "max_pixels")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add(
        "--model",
        **several,
        help="a name, training directory, weights file or RIFE checkpoint (default: swift)",
    )
    add("--data", **several, required=True, metavar="PATH", help="a data set, video, folder or TFDS name")
    add(
        "--metrics",
        **several,
        default=[],
        metavar="NAME",
        help="also score lpips (downloads VGG-16) or detail",
    )
    add("--json", type=Path, metavar="FILE", help="also write a record for each model and data set")
    add("--per-image", action="store_true", help="give the scores of every image too")
    add("--ssim", choices=["matlab", "per-channel"], default="matlab", help="default: matlab, as in RIFE")
    add("--precision", choices=PRECISIONS, default="float32", help="default: float32")

    add = parser.add_argument_group(
        "which frames are scored",
        "Each data set has its own protocol. For videos and frames it is --gap 2 --every 10 --per-clip 7.",
    ).add_argument
    add("--gap", type=int, metavar="N", help="distance between the inputs; 8 scores 30 to 240 fps")
    add("--positions", type=int, nargs="+", metavar="K", help="score only these frames between the inputs")
    add("--every", type=int, metavar="N", help="start an example every N frames")
    add("--per-clip", type=int, metavar="N", help="the most examples from a clip; 0 for all")
    add("--max-pixels", type=int, metavar="N", help="shrink larger frames to this many pixels")


def run(arguments: Namespace) -> None:
    from jaxvfi.cli.console import console_reporter
    from jaxvfi.evaluation.evaluate import evaluate_together, open_test_sets
    from jaxvfi.evaluation.report import report
    from jaxvfi.inference.loading import load
    from jaxvfi.weights.sources import DEFAULT_MODEL

    if arguments.json:
        check_writable(arguments.json)
    changes = {name: value for name in _PROTOCOL_FIELDS if (value := getattr(arguments, name)) is not None}
    datasets = open_test_sets(arguments.data, **changes)
    models = [load(name, precision=arguments.precision) for name in arguments.model or [DEFAULT_MODEL]]

    with console_reporter() as reporter:
        results = [
            result
            for dataset in datasets
            for result in evaluate_together(models, dataset, arguments.ssim, reporter, arguments.metrics)
        ]
    print(report(results, arguments.per_image))
    if arguments.json:
        records = [result.record(arguments.per_image) for result in results]
        write_json(arguments.json, records)
