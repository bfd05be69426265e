"""Results as tables of plain text."""

from collections.abc import Sequence

from jaxvfi.evaluation.optional_metrics import METRICS
from jaxvfi.evaluation.results import ImageScore, Means, Result
from jaxvfi.tables import text_table

_METRICS = ("PSNR", "SSIM", "IE")
_SSIM_VARIANTS = {
    "matlab": "matlab (3-D window, as in RIFE)",
    "per-channel": "per-channel (2-D window)",
    "uniform": "uniform (7x7 box, as in scikit-image)",
}


def report(results: Sequence[Result], per_image: bool = False) -> str:
    """The summary, after the scores of each image if asked for, and of each position if there are several."""
    tables, asked = [], [METRICS[name] for name in results[0].metrics]
    metrics = (*_METRICS, *(metric.title for metric in asked))
    rows: list[tuple[str, ...]]
    if per_image:
        rows = [
            (result.data, result.model, image.name, f"{image.t:.3f}", *_cells(image))
            for result in results
            for image in result.images
        ]
        tables.append(text_table(("Data", "Model", "Example", "t", *metrics), rows, 3))
    if several := [result for result in results if len(result.by_time) > 1]:
        rows = [
            (result.data, result.model, f"{t:.3f}", *_cells(means))
            for result in several
            for t, means in result.by_time.items()
        ]
        tables.append(text_table(("Data", "Model", "t", *metrics), rows, 2))
    header = ("Data", "Model", "Gap", "Frames", *metrics, "ms/frame", "timed at")
    tables.append(text_table(header, [_summary(result) for result in results], 2))
    if rows := [
        (result.data, result.model, *_differences(result)) for result in results if result.from_first
    ]:
        tables.append(
            f"Less {results[0].model!a} on the same frames, ± the standard error over clips:\n"
            + text_table(("Data", "Model", *metrics), rows, 2)
        )
    variants = " and ".join(sorted({_SSIM_VARIANTS[result.ssim_variant] for result in results}))
    notes = ["PSNR in dB", f"SSIM: {variants}", "IE: mean absolute error in 8-bit levels"]
    notes += [f"{metric.title}: {metric.note}" for metric in asked if metric.note]
    if precisions := sorted({result.precision for result in results} - {""}):
        notes.append(f"Models ran in {' and '.join(precisions)}")
    warnings = (
        f"{result.model!a} trained on the footage of {result.trained_on} of these {result.count} frames of "
        f"{result.data!a}, so its scores there are not held out."
        for result in results
        if result.trained_on
    )
    return "\n\n".join([*tables, ". ".join(notes) + ".", *warnings])


def _differences(result: Result) -> list[str]:
    return [each.text(2 if name in ("psnr", "ie", "vmaf") else 4) for name, each in result.from_first.items()]


def _summary(result: Result) -> tuple[str, ...]:
    height, width = result.timed_size
    counts = (str(result.protocol.gap), str(result.count))
    return (
        result.data,
        result.model,
        *counts,
        *_cells(result),
        *(("", "") if result.milliseconds is None else (f"{result.milliseconds:.1f}", f"{width}x{height}")),
    )


def _cells(scores: Means | ImageScore) -> tuple[str, ...]:
    asked = (f"{value:.{2 if name == 'vmaf' else 4}f}" for name, value in scores.metrics.items())
    return f"{scores.psnr:.2f}", f"{scores.ssim:.4f}", f"{scores.ie:.2f}", *asked
