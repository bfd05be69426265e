"""Make a video smoother or slower. Sound, subtitles, chapters, tags, colour and depth are kept."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from jaxvfi.video.retime.summary import Summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("source", nargs="+", metavar="IN", help="a video, a GIF, a folder of frames, or two images")
    add(
        "-o", "--output", required=True, metavar="OUT", help=".mp4, .mov, .mkv, .webm, .avi, .gif or a folder"
    )
    add("--model", help="a name, training directory, weights file or RIFE checkpoint (default: swift)")
    add("--precision", choices=["float32", "bfloat16"], default="float32", help="of the model's convolutions")
    add("--overwrite", action="store_true", help="replace OUT, or an interrupted job with other options")
    add("--strict", action="store_true", help="refuse a damaged or truncated recording")

    add = parser.add_argument_group("timing (default: --factor 2)").add_argument
    add("--fps", metavar="R", help="the new frame rate, such as 60, 59.94 or 60000/1001")
    add("--factor", metavar="N", help="multiply the frame rate by N")
    add("--slowmo", metavar="N", help="last N times as long, with the sound stretched at its pitch")
    add("--start", metavar="TIME", help="begin here: seconds, MM:SS or HH:MM:SS")
    add("--duration", metavar="TIME", help="take only this much of the input")
    add("--loop", action="store_true", help="also interpolate from the last frame to the first")
    add("--dedup", action="store_true", help="replace repeated frames, as in animation drawn on twos")
    add(
        "--keep-repeats",
        action="store_true",
        help="leave telecine and steady patterns of repeats as they are",
    )
    add("--cut-threshold", metavar="X", help="from 0 to 1: lower finds more cuts, 1 none (default: 0.4)")
    add("--input-fps", metavar="R", help="the rate of a folder of frames (default: 30)")

    add = parser.add_argument_group("encoding").add_argument
    add("--codec", help="h264, hevc, vp9, av1, prores or ffv1 (default: one that fits IN and OUT)")
    add(
        "--quality",
        "--crf",
        type=int,
        metavar="CRF",
        help="lower is better, 0 lossless (default for h264: 16)",
    )
    add("--preset", help="the effort of h264 and hevc, from ultrafast to veryslow (default: veryfast)")
    add("--compare", action="store_true", help="show the input on the left and the result on the right")


def run(arguments: argparse.Namespace) -> None:
    from jaxvfi.cli.console import console, console_reporter
    from jaxvfi.inference.loading import load
    from jaxvfi.video.job import interpolate_video
    from jaxvfi.weights.sources import DEFAULT_MODEL

    options = dict(vars(arguments))
    model = load(options.pop("model") or DEFAULT_MODEL, precision=options.pop("precision"))
    with console_reporter() as reporter:
        summary = interpolate_video(model=model, reporter=reporter, **options)
    console.print(f"Wrote {arguments.output}: {_counts(summary)}.")
    for note in summary.notes:
        console.print(note)


def _counts(summary: "Summary") -> str:
    def some(count: int, noun: str) -> str:
        return f"{count} {noun}{'s' * (count != 1)}"

    counts = [
        f"{some(summary.frames, 'frame')} from {summary.source_frames}",
        f"{summary.new_frames} interpolated",
        some(summary.cuts, "cut"),
    ]
    if summary.duplicates:
        counts.append(f"{some(summary.duplicates, 'duplicate')} replaced")
    return ", ".join(counts)
