"""Moments to frames, with decoding, flow, the model and the consumer all at work at once."""

import itertools
import math
import shutil
from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import cv2

from jaxvfi.allocator import release_freed_memory
from jaxvfi.inference.formats import Frame, FrameFormat
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inference.loading import load
from jaxvfi.inference.pair import Pair
from jaxvfi.video.retime.moment import Moment

# These bound the frames in flight, and with them the memory.
_DECODED_AHEAD = 2
_AHEAD_PER_THREAD = 2
_PIXELS_PER_CORE = 1_000_000
_MOST_FLOWS, _MOST_FRAMES_ON_A_CPU, _MOST_FRAMES_ON_AN_ACCELERATOR = 8, 4, 2
_PAIRS_PER_RELEASE = 8

ModelChoice = str | Path | Interpolator


def as_interpolator(model: ModelChoice) -> Interpolator:
    return model if isinstance(model, Interpolator) else load(model)


def render(
    moments: Iterator[Moment], model: Interpolator, layout: FrameFormat
) -> Generator[tuple[Moment, Frame], None, None]:
    """Each moment with its frame, in order. The local devices take pairs in turn."""
    models = model.on_each_device()
    with ExitStack() as stack:
        upcoming = _read_ahead(moments, stack.enter_context(_threads(1)))
        if not (opening := next(upcoming, None)):
            return
        flows, frames = _side_by_side(models, math.prod(layout.size(opening.first)))
        host, ahead = stack.enter_context(_threads(flows)), _AHEAD_PER_THREAD * (flows + frames * len(models))
        turns = itertools.cycle([(copy, stack.enter_context(_threads(frames))) for copy in models])
        pending: deque[tuple[Moment, Future[Frame] | None]] = deque()
        paired, pair_numbers = None, itertools.count()
        for moment in itertools.chain([opening], upcoming):
            if moment.t and not (paired and paired.first is moment.first and paired.last is moment.last):
                paired, (copy, device) = moment, next(turns)
                if next(pair_numbers) % _PAIRS_PER_RELEASE == len(models) % _PAIRS_PER_RELEASE:
                    # One of these follows the first compilation; the rest keep gaps from adding up.
                    device.submit(release_freed_memory)
                pair = host.submit(copy.pair, moment.first, moment.last, layout)
            pending.append((moment, device.submit(_frame_at, pair, moment.t) if moment.t else None))
            while pending and (len(pending) > ahead or not pending[0][1]):
                yield _result(*pending.popleft())
        yield from itertools.starmap(_result, pending)


def describe_devices(model: Interpolator) -> str:
    devices = [copy.device for copy in model.on_each_device()]
    platform, kind = devices[0].platform.upper(), devices[0].device_kind
    name = platform if kind.upper() == platform else f"{platform} ({kind})"
    text = f"{len(devices)} x {name}" if len(devices) > 1 else name
    if platform == "CPU" and (shutil.which("nvidia-smi") or Path("/dev/nvidiactl").exists()):
        return f"{text}. An NVIDIA GPU is present but JAX is not using it: pip install 'jax[cuda12]'"
    return text


def _side_by_side(models: list[Interpolator], pixels: int) -> tuple[int, int]:
    """How many flows are estimated at once, on two cores each, and how many frames each device makes at once.

    One small frame's operations are too short to keep several cores, or an accelerator, busy.
    """
    cores, is_cpu = cv2.getNumberOfCPUs(), models[0].device.platform == "cpu"
    most = _MOST_FRAMES_ON_A_CPU if is_cpu else _MOST_FRAMES_ON_AN_ACCELERATOR
    if models[0].module.midpoint_only:  # Bisection repeats work unless a pair's times come in order.
        most = 1
    frames = min(cores, cores * _PIXELS_PER_CORE // pixels) // len(models)
    return max(len(models), min(cores // 2, _MOST_FLOWS)), max(1, min(frames, most))


def _frame_at(pair: Future[Pair], t: float) -> Frame:
    return pair.result().at(t)


def _result(moment: Moment, future: Future[Frame] | None) -> tuple[Moment, Frame]:
    return moment, future.result() if future else moment.first


def _read_ahead(moments: Iterator[Moment], thread: ThreadPoolExecutor) -> Iterator[Moment]:
    ahead = deque(thread.submit(next, moments, None) for _ in range(_DECODED_AHEAD))
    while moment := ahead.popleft().result():
        ahead.append(thread.submit(next, moments, None))
        yield moment


@contextmanager
def _threads(count: int) -> Iterator[ThreadPoolExecutor]:
    pool = ThreadPoolExecutor(count)
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
