"""Moments to frames, with decoding, flow, the model and the consumer all at work at once."""

import itertools
import shutil
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from jaxvfi.allocator import release_freed_memory
from jaxvfi.inference.formats import Frame, FrameFormat
from jaxvfi.inference.interpolator import Interpolator
from jaxvfi.inference.loading import load
from jaxvfi.inference.pair import Pair
from jaxvfi.video.retime.moment import Moment

# These bound the frames in flight, and with them the memory.
_DECODED_AHEAD = 2
_RENDERED_AHEAD = 4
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
        host = stack.enter_context(_threads(len(models)))
        # One thread for each device, because a `Pair` keeps state between its times.
        turns = itertools.cycle([(copy, stack.enter_context(_threads(1))) for copy in models])
        decoder = stack.enter_context(_threads(1))
        pending: deque[tuple[Moment, Future[Frame] | None]] = deque()
        paired, pair_numbers = None, itertools.count()
        for moment in _read_ahead(moments, decoder):
            if moment.t and not (paired and paired.first is moment.first and paired.last is moment.last):
                paired, (copy, device) = moment, next(turns)
                if next(pair_numbers) % _PAIRS_PER_RELEASE == len(models) % _PAIRS_PER_RELEASE:
                    # One of these follows the first compilation; the rest keep gaps from adding up.
                    device.submit(release_freed_memory)
                pair = host.submit(copy.pair, moment.first, moment.last, layout)
            pending.append((moment, device.submit(_frame_at, pair, moment.t) if moment.t else None))
            while pending and (len(pending) > _RENDERED_AHEAD * len(models) or not pending[0][1]):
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


def _frame_at(pair: Future[Pair], t: float) -> Frame:
    return pair.result().at(t)


def _result(moment: Moment, future: Future[Frame] | None) -> tuple[Moment, Frame]:
    return moment, future.result() if future else moment.first


def _read_ahead(moments: Iterator[Moment], thread: ThreadPoolExecutor) -> Iterable[Moment]:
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
