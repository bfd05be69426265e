"""Scoring models on a data set."""

import os
import statistics
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxvfi.data.opening import open_dataset
from jaxvfi.data.parallel import core_count, ordered_map
from jaxvfi.data.sets.dataset import Dataset, Protocol
from jaxvfi.data.sets.examples import Example
from jaxvfi.data.sets.indexable import open_indexable
from jaxvfi.errors import UserError
from jaxvfi.evaluation.frame_folders import distinct_folder_names, write_frames
from jaxvfi.evaluation.methods import Method, as_method
from jaxvfi.evaluation.metrics import SsimVariant, interpolation_error, psnr, ssim
from jaxvfi.evaluation.optional_metrics import Metric, Truth, optional_metrics
from jaxvfi.evaluation.protocol import Loader, loaders, starts
from jaxvfi.evaluation.results import ImageScore, Result
from jaxvfi.files import local_path
from jaxvfi.reporting import SILENT, Reporter

_MOST_WORKERS_PER_DEVICE = 8
_TIMING_RUNS, _TIMING_SECONDS = 5, 0.5


def evaluate(
    model: Any,
    data: Any,
    *,
    ssim_variant: SsimVariant = "matlab",
    metrics: Sequence[str] = (),
    save_frames: str | Path | None = None,
    reporter: Reporter = SILENT,
    **protocol: Any,
) -> Result:
    """Score a model, `frames:DIR` or `function(frame0, frame1, t)`. Other keywords change the `Protocol`.

    `data` is a path, a TFDS name or an indexable set of triplets.
    """
    dataset = (
        open_dataset(os.fspath(data)) if isinstance(data, str | os.PathLike) else open_indexable(data, "data")
    )
    if any(part.protocol != dataset.protocol for part in dataset.subsets) and "view" not in protocol:
        raise UserError(f'{dataset.name}: choose view="half" for its 2K form, or view="centre" for its 4K.')
    folder = local_path(save_frames) if save_frames else None
    dataset = _with_protocol(dataset, protocol)
    return evaluate_together([model], dataset, ssim_variant, reporter, metrics, folder)[0]


def open_test_sets(sources: Iterable[str | Path], **protocol: Any) -> list[Dataset]:
    """Each data set, or each of its subsets, checked to hold examples. Keywords change their `Protocol`."""
    wholes = map(open_dataset, sources)
    datasets = [_with_protocol(part, protocol) for whole in wholes for part in whole.subsets or [whole]]
    for dataset in datasets:
        _count_examples(dataset)
    return datasets


def _with_protocol(dataset: Dataset, changes: dict[str, Any]) -> Dataset:
    if changes.get("gap", dataset.protocol.gap) != dataset.protocol.gap:  # Its positions were for its gap.
        changes = {"positions": ()} | changes
    return replace(dataset, protocol=replace(dataset.protocol, **changes))


def evaluate_together(
    models: Sequence[Any],
    dataset: Dataset,
    ssim_variant: SsimVariant = "matlab",
    reporter: Reporter = SILENT,
    metrics: Sequence[str] = (),
    save_frames: Path | None = None,
) -> list[Result]:
    """One pass over the data for all the models. Local devices take examples in turn.

    Each result after the first carries its difference from that one.
    """
    protocol, total = dataset.protocol, _count_examples(dataset)
    methods, asked = [as_method(model) for model in models], optional_metrics(metrics)
    if short := [clip.name for clip in dataset.test if not starts(clip, protocol)]:
        reporter.say(
            f"Left out {len(short)} clips too short for a gap of {protocol.gap}, such as {short[0]}."
        )
    names = distinct_folder_names([method.name for method in methods]) if len(methods) > 1 else [""]
    # Reading, flow and metrics overlap, but a device holds the activations of one example at a time.
    locks = [threading.Lock() for _ in jax.local_devices()]

    def score(numbered: tuple[int, Loader]) -> tuple[Example, list[list[ImageScore]]]:
        device, example, scores = numbered[0] % len(locks), numbered[1](), []
        for method, name in zip(methods, names, strict=True):
            finish = method.prepare(example, dataset.name, device)
            with locks[device]:
                frames = finish()
                del finish
            scores.append(_score(frames, example, ssim_variant, asked, locks[device]))
            if save_frames:
                write_frames(save_frames / name, dataset.name, example, frames)
        return example, scores

    stream = enumerate(loader for clip in dataset.test for loader in loaders(clip, protocol))
    workers = max(min(core_count(), _MOST_WORKERS_PER_DEVICE * len(locks)), len(locks))
    images: list[list[ImageScore]] = [[] for _ in methods]
    timed = None
    for done, (example, scores) in enumerate(ordered_map(score, stream, workers, workers + 2), 1):
        # Equal inputs never reach the model, so they say nothing of its speed.
        if timed is None or (timed.first == timed.last).all():
            timed, timed_device = example, (done - 1) % len(locks)
        for so_far, new in zip(images, scores, strict=True):
            so_far += new
        reporter.progress(f"Scoring on {dataset.name}", done, total)
    if timed is None:
        raise _too_short(dataset.name, protocol)
    height, width = timed.first.shape[:2]
    first, *others = (
        Result(
            scores,
            method.name,
            dataset.name,
            protocol,
            ssim_variant,
            _time(method, timed, dataset.name, timed_device) if method.is_timed else None,
            (height, width),
            method.precision,
            _count_trained_on(method, dataset),
        )
        for method, scores in zip(methods, images, strict=True)
    )
    return [first, *(replace(result, from_first=result.difference(first)) for result in others)]


def _count_examples(dataset: Dataset) -> int:
    """Raises at once if there are none, or if a video cannot be opened."""
    if not dataset.test:
        raise UserError(f"{dataset.name}: it has no test examples.")
    if total := sum(len(starts(clip, dataset.protocol)) for clip in dataset.test):
        return total
    raise _too_short(dataset.name, dataset.protocol)


def _too_short(name: str, protocol: Protocol) -> UserError:
    return UserError(f"{name}: no clip has the {protocol.gap + 1} frames that a gap of {protocol.gap} needs.")


def _count_trained_on(method: Method, dataset: Dataset) -> int:
    if not (trained_on := method.trained_on()):
        return 0
    protocol = dataset.protocol
    return sum(
        start + offset >= first
        for clip in dataset.test
        if clip.files and (first := trained_on.get(clip.signature)) is not None
        for start in starts(clip, protocol)
        for offset in protocol.offsets[1:-1]
    )


def _score(
    frames: Sequence[np.ndarray],
    example: Example,
    variant: SsimVariant,
    asked: Sequence[Metric],
    lock: threading.Lock,
) -> list[ImageScore]:
    def extra(metric: Metric, frame: np.ndarray, truth: Truth) -> float:
        with lock if metric.uses_device else nullcontext():
            return metric(frame, truth)

    truths = (Truth.of(example, index) for index in range(len(example.times)))
    return [
        ImageScore(
            example.name,
            truth.t,
            psnr(frame, truth.frame),
            ssim(frame, truth.frame, variant),
            interpolation_error(frame, truth.frame),
            {metric.name: extra(metric, frame, truth) for metric in asked},
            example.clip,
        )
        for frame, truth in zip(frames, truths, strict=True)
    ]


def _time(method: Method, example: Example, data: str, device: int) -> float:
    """The median milliseconds for a frame, over a few runs on an example whose size is compiled by now."""
    runs: list[float] = []
    while len(runs) < _TIMING_RUNS and sum(runs) < _TIMING_SECONDS:
        start = time.perf_counter()
        method.run(example, data, device)
        runs.append(time.perf_counter() - start)
    return 1000 * statistics.median(runs) / len(example.times)
