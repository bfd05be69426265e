"""Results as tables of plain text."""

from collections.abc import Sequence

from jaxvfi.evaluation.results import ImageScore, Means, Result
from jaxvfi.tables import text_table

_METRICS = ("PSNR", "SSIM", "IE")
_OPTIONAL = {
    "lpips": ("LPIPS", "on VGG-16, lower is better"),
    "detail": ("Detail", "1 matches the sources"),
    "edge_error": ("Edge error", "IE near edges"),
}
_SSIM_VARIANTS = {"matlab": "matlab (3-D window, as in RIFE)", "per-channel": "per-channel (2-D window)"}


def report(results: Sequence[Result], per_image: bool = False) -> str:
    """The summary, after the scores of each image if asked for, and of each position if there are several."""
    tables, asked = [], list(results[0].metrics)
    metrics = (*_METRICS, *(_OPTIONAL[name][0] for name in asked))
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
    variants = " and ".join(sorted({_SSIM_VARIANTS[result.ssim_variant] for result in results}))
    notes = ["PSNR in dB", f"SSIM: {variants}", "IE: mean absolute error in 8-bit levels"]
    notes += [": ".join(_OPTIONAL[name]) for name in asked]
    notes.append(f"Models ran in {' and '.join(sorted({result.precision for result in results}))}")
    return "\n\n".join([*tables, ". ".join(notes) + "."])


def _summary(result: Result) -> tuple[str, ...]:
    height, width = result.timed_size
    counts = (str(result.protocol.gap), str(result.count))
    return (
        result.data,
        result.model,
        *counts,
        *_cells(result),
        f"{result.milliseconds:.1f}",
        f"{width}x{height}",
    )


def _cells(scores: Means | ImageScore) -> tuple[str, ...]:
    asked = (f"{value:.4f}" for value in scores.metrics.values())
    return f"{scores.psnr:.2f}", f"{scores.ssim:.4f}", f"{scores.ie:.2f}", *asked
