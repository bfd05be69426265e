"""Draw what models do with two frames: flow, masks, errors, zoomed crops and an animation over t."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvfi.files import empty_folder


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("frame0", type=Path, metavar="FRAME0", help="the first image")
    add("frame1", type=Path, metavar="FRAME1", help="the second image")
    add("-o", "--output", type=Path, required=True, metavar="DIR", help="a new or empty folder")
    add("--model", nargs="+", action="extend", help="one model, or several to compare (default: swift)")
    add("--truth", type=Path, metavar="FRAME", help="the true frame at t, to draw the error")
    add("-t", "--t", type=float, default=0.5, help="the time between the frames (default: 0.5)")
    add(
        "--zoom", type=int, nargs=2, metavar=("X", "Y"), help="the crops' centre (default: the hardest place)"
    )
    add("--layers", nargs="+", default=(), metavar="PATTERN", help="also draw these layers of layers.txt")
    add("--overwrite", action="store_true", help="write into DIR even if it holds files")


def run(arguments: Namespace) -> None:
    from jaxvfi.cli.console import console, console_reporter
    from jaxvfi.inference.loading import load
    from jaxvfi.inspection.figures import write_figures
    from jaxvfi.weights.sources import DEFAULT_MODEL

    folder = empty_folder(arguments.output, arguments.overwrite)
    with console_reporter() as reporter:
        write_figures(
            [load(name) for name in arguments.model or [DEFAULT_MODEL]],
            (arguments.frame0, arguments.frame1),
            folder,
            t=arguments.t,
            truth=arguments.truth,
            zoom=arguments.zoom,
            layers=arguments.layers,
            reporter=reporter,
        )
    console.print(f"Wrote {folder}: an overview, an animation and a folder for each model, and crops.png.")
