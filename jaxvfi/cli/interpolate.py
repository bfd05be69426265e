"""Make a video smoother or slower. Sound, subtitles, chapters, tags, colour and depth are kept.

examples:
  jaxvfi interpolate in.mp4 --fps 60                  writes in_60fps.mp4 beside it
  jaxvfi interpolate in.mp4 -o slow.mp4 --slowmo 4    four times slower
  jaxvfi interpolate videos/ -o smooth/               every video in a folder
"""

import argparse
import os
import sys
from typing import TYPE_CHECKING

from jaxvfi.precision import PRECISIONS

if TYPE_CHECKING:
    from jaxvfi.video.retime.summary import Summary


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.usage, parser.formatter_class = (
        "%(prog)s IN [IN ...] [-o OUT] [options]",
        argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument_group("input and output").add_argument
    add(
        "source",
        nargs="+",
        metavar="IN",
        help="videos or a folder of them; frames as a folder, shot.%%04d.exr or a list; - for a pipe",
    )
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="a video, .gif, .webp, .apng, a folder, shot.%%04d.tiff, or - (default: a new name beside IN)",
    )
    add("--overwrite", action="store_true", help="replace OUT, or an interrupted job with other options")
    add("--format", help="of a pipe: y4m, nut or matroska (default: as IN, or one that holds its tracks)")
    add("--strict", action="store_true", help="refuse a damaged or truncated recording")
    add("--report", metavar="FILE.json", help="write the times of cuts, repeats, pauses and damage")

    add = parser.add_argument_group("timing (default: --factor 2)").add_argument
    add("--fps", metavar="R", help="the new frame rate, such as 60, 59.94 or 60000/1001")
    add("--factor", metavar="N", help="multiply the frame rate by N")
    add("--slowmo", metavar="N", help="last N times as long, with the sound stretched at its pitch")
    add(
        "--speed", metavar="TIME=SPEED,...", help="a ramp, such as 0=1,2=1,2.5=0.25, eased between its points"
    )
    add("--shutter", metavar="DEGREES", help="add motion blur: 180 is usual, and 360 the most")
    add("--start", metavar="TIME", help="begin here: seconds, MM:SS or HH:MM:SS")
    add("--duration", metavar="TIME", help="take only this much of the input")
    add("--loop", action="store_true", help="also interpolate from the last frame to the first")
    add("--input-fps", metavar="R", help="the rate of a folder of frames (default: 30)")

    add = parser.add_argument_group("cuts and repeats").add_argument
    add("--cut-threshold", metavar="X", help="from 0 to 1: lower finds more cuts, 1 none (default: 0.4)")
    add("--cut", action="append", metavar="TIME,...", help="a new shot begins here")
    add("--no-cut", action="append", metavar="TIME,...", help="what was found here is not a cut")
    add("--dedup", action="store_true", help="also replace repeated frames that follow no steady pattern")
    add(
        "--keep-repeats",
        action="store_true",
        help="leave telecine and steady patterns of repeats as they are",
    )

    add = parser.add_argument_group("encoding").add_argument
    add("--codec", help="h264, hevc, vp9, av1, prores, dnxhr, ffv1, or any encoder, such as h264_nvenc")
    add(
        "--quality", "--crf", type=int, metavar="CRF", help="lower is better, 0 lossless (h264's default: 16)"
    )
    add("--bitrate", metavar="BITS", help="in place of --quality, such as 20M")
    add("--preset", help="the effort of h264 and hevc, from ultrafast to veryslow (default: veryfast)")
    add("--profile", help="prores: proxy, lt, standard, hq, 4444, 4444xq; dnxhr: lb, sq, hq, hqx, 444")
    add("--encoder-option", action="append", metavar="KEY=VALUE", help="one of FFmpeg's for the encoder")
    add("--compare", action="store_true", help="show the input on the left and the result on the right")

    add = parser.add_argument_group("model").add_argument
    add("--model", help="a name, training directory, weights file or RIFE checkpoint (default: swift)")
    add("--precision", choices=PRECISIONS, default="float32", help="of the model's convolutions")


def run(arguments: argparse.Namespace) -> int:
    from jaxvfi.cli.console import console_reporter
    from jaxvfi.inference.loading import load
    from jaxvfi.video.job import interpolate_video
    from jaxvfi.weights.sources import DEFAULT_MODEL

    options = dict(vars(arguments))
    model = load(options.pop("model") or DEFAULT_MODEL, precision=options.pop("precision"))
    try:
        with console_reporter() as reporter:
            result = interpolate_video(model=model, reporter=reporter, **options)
    except BrokenPipeError:
        # The reader has all that it wants. Python would try the pipe again on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 0
    if isinstance(result, list):
        _print_table(result)
        return int(any(summary.error for summary in result))
    _print_summary(result)
    return 0


def _print_summary(summary: "Summary") -> None:
    from jaxvfi.cli.console import console
    from jaxvfi.video.retime.summary import list_times

    console.print(
        f"Wrote {'the stream' if str(summary.output) == '-' else summary.output}: {_counts(summary)}."
    )
    found = {"Cuts": summary.cut_times, "Repeats": summary.repeat_times, "Pauses": summary.pause_times}
    for line in [
        *(f"{name} at {list_times(times)}." for name, times in found.items() if times),
        *summary.notes,
    ]:
        console.print(line)


def _print_table(summaries: list["Summary"]) -> None:
    from jaxvfi.cli.console import console

    width = max(len(str(summary.source)) for summary in summaries)
    for summary in summaries:
        outcome = f"{summary.output} exists" if summary.skipped else f"{summary.output}: {_counts(summary)}"
        console.print(f"{summary.status:<9}{summary.source!s:<{width}}  {summary.error or outcome}")
        for note in summary.notes:
            console.print(f"{'':<9}{note}")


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
