"""Write clips as one small file of frames, to train from on a machine without PyAV."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from jaxvfi.errors import UserError
from jaxvfi.files import check_writable


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--data", required=True, metavar="PATH", help="a video, or a tree of videos or frames")
    add("--val-data", default="", metavar="PATH", help="what to validate on (default: held-out clips)")
    add("-o", "--output", required=True, type=Path, metavar="FILE.pack")
    add("--mebibytes", type=float, default=50, help="the most that the file takes (default: %(default)s)")
    add("--max-gap", type=int, default=6, help="a run has one frame more than this (default: %(default)s)")
    add("--max-pixels", type=int, default=520_000, help="shrink frames to this first (default: %(default)s)")
    add(
        "--scales",
        type=float,
        nargs="+",
        default=[1, 0.75, 0.5, 0.35],
        help="then shrink each run by one of these (default: %(default)s)",
    )
    add("--min-side", type=int, default=160, help="but not below this side (default: %(default)s)")
    add("--side", type=int, default=320, help="then cut it to at most this side (default: %(default)s)")
    add("--quality", type=int, default=90, help="WebP quality; 101 is lossless (default: %(default)s)")
    add("--overwrite", action="store_true", help="replace the output if it exists")


def run(arguments: Namespace) -> None:
    from jaxvfi.cli.console import console_reporter
    from jaxvfi.data.config import DataConfig
    from jaxvfi.data.opening import open_with_validation
    from jaxvfi.data.store.packing import write_pack

    check_writable(arguments.output)
    if arguments.output.exists() and not arguments.overwrite:
        raise UserError(f"{arguments.output}: it exists. Give --overwrite to replace it.")
    config = DataConfig(
        path=arguments.data,
        val_path=arguments.val_data,
        crop=2,  # So that no frame is enlarged; the trainer has its own.
        tile=min(arguments.min_side, arguments.side) // 2 * 2,
        max_gap=arguments.max_gap,
        scales=tuple(arguments.scales),
        max_pixels=arguments.max_pixels,
    )
    with console_reporter() as reporter:
        write_pack(
            *open_with_validation(config),
            config,
            arguments.output,
            mebibytes=arguments.mebibytes,
            side=arguments.side,
            quality=arguments.quality,
            reporter=reporter,
        )
