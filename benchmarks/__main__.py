"""Time jaxvfi and its peers turn about. Without cases, it measures every row of the table of targets."""

import argparse
import itertools
import os
import re
import sys
import tempfile
from dataclasses import asdict
from pathlib import Path

import jaxvfi
from benchmarks.cases import OTHERS, SIZES, SWEEPS, TARGETS, Settings, work
from benchmarks.timing import Case, Timing, measure
from jaxvfi.files import write_json

CASES = {case.__name__.replace("_", "-"): case for case in (*TARGETS, *OTHERS, *SWEEPS)}
SAMPLE = Path(jaxvfi.__file__).parent / "sample" / "bunny.mp4"


def parse_arguments(words: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help=", ".join(CASES))
    add("--video", type=Path, default=SAMPLE, help="the footage, resized for each case (default: the sample)")
    add("--model", nargs="+", default=[], help="models or config names, in place of each case's own")
    add("--size", nargs="+", default=[], help=f"{', '.join(SIZES)} or WxH, likewise")
    add("--frames", nargs="+", type=int, default=[], help="lengths of video, likewise")
    add("--batch-size", type=int, default=4, help="of a train step (default: 4)")
    add("--crop", type=int, default=224, help="of a train step (default: 224)")
    add("--repeats", type=int, default=3, help="turns to take the median of (default: 3)")
    add("--peer-repeats", type=int, default=0, help="fewer turns for the peers of whole commands")
    add("--json", type=Path, metavar="FILE", help="also write the figures here")
    arguments = parser.parse_args(words)
    for name in set(arguments.cases) - CASES.keys():
        parser.error(f"no case '{name}'; choose from {', '.join(CASES)}")
    for size in arguments.size:
        if size.lower() not in SIZES and not re.fullmatch(r"\d+x\d+", size):
            parser.error(f"no size '{size}'")
    if arguments.repeats < 1 or min(arguments.frames, default=4) < 4 or not arguments.video.is_file():
        parser.error("--repeats must be at least 1, --frames at least 4, and --video a file")
    return arguments


def describe(case: Case, timings: list[Timing], ceiling: float) -> str:
    lines, ours = [case.title + (f" (target {case.target})" if case.target else "")], timings[0]
    for timing in timings:
        share = f"{timing.flops / timing.seconds / ceiling:.0%} of the ceiling" if timing.flops else ""
        notes = [_ratio(ours, timing) if timing is not ours else "", share, timing.note]
        spread = f"({min(timing.turns) * 1e3:.1f} to {max(timing.turns) * 1e3:.1f})"
        lines.append(
            f"  {timing.name:<20}{timing.seconds * 1e3:>10.1f} ms {spread:<22}"
            f"{timing.cpu_seconds * 1e3:>8.0f} CPU ms{timing.peak_bytes / 1e6:>7.0f} MB"
            f"  {', '.join(filter(None, notes))}".rstrip()
        )
    return "\n".join(lines)


def _ratio(ours: Timing, peer: Timing) -> str:
    """Of the medians, with its range over the turns."""
    ratios = [theirs / own for own, theirs in zip(ours.turns, itertools.cycle(peer.turns), strict=False)]
    return f"{peer.seconds / ours.seconds:.2f}x ({min(ratios):.2f} to {max(ratios):.2f})"


def main(words: list[str] | None = None) -> int:
    arguments = parse_arguments(words)
    records, failures = [], 0
    with tempfile.TemporaryDirectory() as folder:
        os.environ["JAXVFI_CACHE"] = folder
        if os.environ.pop("PYTHONDONTWRITEBYTECODE", ""):  # Or each start would compile JAX's source.
            os.environ["PYTHONPYCACHEPREFIX"] = str(Path(folder) / "bytecode")
        choices = arguments.model, arguments.size, arguments.frames, arguments.batch_size, arguments.crop
        settings = Settings(arguments.video.resolve(), Path(folder), *choices)
        (product,) = measure(Case("", {"": work("calls.matrix_product", 2048)}), arguments.repeats)
        ceiling = product.flops / product.seconds
        print(f"Ceiling: {ceiling / 1e9:.0f} GFLOP/s in float32 ({product.note}, {os.cpu_count()} cores)")
        for cases in [CASES[name] for name in arguments.cases] or TARGETS:
            for case in cases(settings):
                try:
                    timings = measure(case, arguments.repeats, arguments.peer_repeats)
                except Exception as error:  # One missing peer should not cost the other rows.
                    print(f"{case.title}: not measured: {type(error).__name__}: {error}", flush=True)
                    failures += 1
                    continue
                print(describe(case, timings, ceiling), flush=True)
                records.append({"case": case.title, "timings": [asdict(timing) for timing in timings]})
                if arguments.json:
                    write_json(arguments.json, {"ceiling_flops": ceiling, "cases": records})
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main())
