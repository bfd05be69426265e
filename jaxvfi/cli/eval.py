"""Score models on data sets: PSNR, SSIM, interpolation error, LPIPS, VMAF, flicker and time per frame."""

from argparse import ArgumentParser, Namespace
from pathlib import Path
from typing import Any

from jaxvfi.cli.imports import imported_function
from jaxvfi.errors import UserError
from jaxvfi.files import check_writable, empty_folder, write_json
from jaxvfi.precision import PRECISIONS

_PROTOCOL_FIELDS = ("gap", "positions", "every", "per_clip", "max_pixels")
_FUNCTION = "python:"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    several: dict[str, Any] = {"nargs": "+", "action": "extend"}
    add(
        "--model",
        **several,
        help="a name, training directory, weights file, RIFE checkpoint, frames:DIR or python:FILE:FUNCTION "
        "(default: swift)",
    )
    add("--data", **several, required=True, metavar="PATH", help="a data set, video, folder or TFDS name")
    add(
        "--metrics",
        **several,
        default=[],
        metavar="NAME",
        help="also score lpips (downloads VGG-16), vmaf, flicker, detail, edge_error or your own",
    )
    add("--json", type=Path, metavar="FILE", help="also write a record for each model and data set")
    add("--save-frames", type=Path, metavar="DIR", help="write the new frames, as frames:DIR reads them")
    add("--overwrite", action="store_true", help="save frames into DIR even if it holds files")
    add("--per-image", action="store_true", help="give the scores of every image too")
    add(
        "--ssim",
        choices=["matlab", "per-channel", "uniform"],
        default="matlab",
        help="default: matlab, as in RIFE",
    )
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
    from jaxvfi.evaluation.frame_folders import folder_name
    from jaxvfi.evaluation.methods import as_method
    from jaxvfi.evaluation.report import report
    from jaxvfi.weights.sources import DEFAULT_MODEL

    if arguments.json:
        check_writable(arguments.json)
    changes = {name: value for name in _PROTOCOL_FIELDS if (value := getattr(arguments, name)) is not None}
    datasets = open_test_sets(arguments.data, **changes)
    if folder := arguments.save_frames and empty_folder(arguments.save_frames, arguments.overwrite):
        names = [folder_name(dataset.name).casefold() for dataset in datasets]
        if len(set(names)) < len(names):
            raise UserError(
                f"Two data sets would be saved as '{max(names, key=names.count)}'. Save each alone."
            )
    sources = (
        imported_function(name.removeprefix(_FUNCTION)) if name.startswith(_FUNCTION) else name
        for name in arguments.model or [DEFAULT_MODEL]
    )
    models = [as_method(source, arguments.precision) for source in sources]

    with console_reporter() as reporter:
        results = [
            result
            for dataset in datasets
            for result in evaluate_together(
                models, dataset, arguments.ssim, reporter, arguments.metrics, folder
            )
        ]
    print(report(results, arguments.per_image))
    if arguments.json:
        records = [result.record(arguments.per_image) for result in results]
        write_json(arguments.json, records)
