"""Scoring models on a data set."""

import statistics
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from jaxvfi.data.opening import open_dataset
from jaxvfi.data.parallel import core_count, ordered_map
from jaxvfi.data.sets.dataset import Dataset, Protocol
from jaxvfi.data.sets.examples import Example
from jaxvfi.errors import UserError
from jaxvfi.evaluation.metrics import SsimVariant, interpolation_error, psnr, ssim
from jaxvfi.evaluation.optional_metrics import Metric, optional_metrics
from jaxvfi.evaluation.protocol import Loader, loaders, starts
from jaxvfi.evaluation.results import ImageScore, Result
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.precision import real_precision
from jaxvfi.reporting import SILENT, Reporter

_MOST_WORKERS_PER_DEVICE = 8
_TIMING_RUNS, _TIMING_SECONDS = 5, 0.5


def evaluate(
    model: Interpolator,
    data: str | Path,
    *,
    ssim_variant: SsimVariant = "matlab",
    metrics: Sequence[str] = (),
    reporter: Reporter = SILENT,
    **protocol: Any,
) -> Result:
    """Score a model on a path or TFDS name. Other keywords change the fields of its `Protocol`."""
    dataset = _with_protocol(open_dataset(data), protocol)
    return evaluate_together([model], dataset, ssim_variant, reporter, metrics)[0]


def open_test_sets(sources: Iterable[str | Path], **protocol: Any) -> list[Dataset]:
    """Each data set, or each of its subsets, checked to hold examples. Keywords change their `Protocol`."""
    wholes = map(open_dataset, sources)
    datasets = [_with_protocol(part, protocol) for whole in wholes for part in whole.subsets or [whole]]
    for dataset in datasets:
        _count_examples(dataset)
    return datasets


def _with_protocol(dataset: Dataset, changes: dict[str, Any]) -> Dataset:
    return replace(dataset, protocol=replace(dataset.protocol, **changes))


def evaluate_together(
    models: Sequence[Interpolator],
    dataset: Dataset,
    ssim_variant: SsimVariant = "matlab",
    reporter: Reporter = SILENT,
    metrics: Sequence[str] = (),
) -> list[Result]:
    """One pass over the data for all the models. Local devices take examples in turn."""
    protocol, total = dataset.protocol, _count_examples(dataset)
    asked = optional_metrics(metrics)
    if short := [clip.name for clip in dataset.test if not starts(clip, protocol)]:
        reporter.say(
            f"Left out {len(short)} clips too short for a gap of {protocol.gap}, such as {short[0]}."
        )
    copies = list(zip(*(model.on_each_device() for model in models), strict=True))
    # Reading, flow and metrics overlap, but a device holds the activations of one example at a time.
    locks = [threading.Lock() for _ in copies]

    def score(numbered: tuple[int, Loader]) -> tuple[Example, list[list[ImageScore]]]:
        device, example = numbered[0] % len(copies), numbered[1]()
        return example, [
            _score(model, example, locks[device], ssim_variant, asked) for model in copies[device]
        ]

    stream = enumerate(loader for clip in dataset.test for loader in loaders(clip, protocol))
    workers = max(min(core_count(), _MOST_WORKERS_PER_DEVICE * len(copies)), len(copies))
    images: list[list[ImageScore]] = [[] for _ in models]
    timed = None
    for done, (example, scores) in enumerate(ordered_map(score, stream, workers, workers + 2), 1):
        # Equal inputs never reach the model, so they say nothing of its speed.
        if timed is None or (timed.first == timed.last).all():
            timed, timed_device = example, (done - 1) % len(copies)
        for so_far, new in zip(images, scores, strict=True):
            so_far += new
        reporter.progress(f"Scoring on {dataset.name}", done, total)
    if timed is None:
        raise _too_short(dataset.name, protocol)
    height, width = timed.first.shape[:2]
    return [
        Result(
            scores,
            model.name,
            dataset.name,
            protocol,
            ssim_variant,
            _time(copy, timed),
            (height, width),
            real_precision(copy.precision, copy.device),
        )
        for model, copy, scores in zip(models, copies[timed_device], images, strict=True)
    ]


def _count_examples(dataset: Dataset) -> int:
    """Raises at once if there are none, or if a video cannot be opened."""
    if not dataset.test:
        raise UserError(f"{dataset.name}: it has no test examples.")
    if total := sum(len(starts(clip, dataset.protocol)) for clip in dataset.test):
        return total
    raise _too_short(dataset.name, dataset.protocol)


def _too_short(name: str, protocol: Protocol) -> UserError:
    return UserError(f"{name}: no clip has the {protocol.gap + 1} frames that a gap of {protocol.gap} needs.")


def _score(
    model: Interpolator,
    example: Example,
    lock: threading.Lock,
    variant: SsimVariant,
    asked: Mapping[str, Metric],
) -> list[ImageScore]:
    try:
        pair = model.pair(example.first, example.last)
    except UserError as error:
        raise UserError(f"{example.name}: {error}") from error
    with lock:
        frames = [pair.at(t) for t in example.times]
        del pair
        extras = [
            {name: metric(frame, example, index) for name, metric in asked.items()}
            for index, frame in enumerate(frames)
        ]
    return [
        ImageScore(
            example.name,
            t,
            psnr(frame, truth),
            ssim(frame, truth, variant),
            interpolation_error(frame, truth),
            extra,
        )
        for t, frame, truth, extra in zip(example.times, frames, example.targets, extras, strict=True)
    ]


def _time(model: Interpolator, example: Example) -> float:
    """The median milliseconds for a frame, over a few runs on an example whose size is compiled by now."""
    runs: list[float] = []
    while len(runs) < _TIMING_RUNS and sum(runs) < _TIMING_SECONDS:
        start = time.perf_counter()
        model(example.first, example.last, example.times)
        runs.append(time.perf_counter() - start)
    return 1000 * statistics.median(runs) / len(example.times)
