"""A map over threads. OpenCV and compiled JAX programs release the interpreter lock."""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

import cv2

T = TypeVar("T")
U = TypeVar("U")


def core_count() -> int:
    """The cores that this process may use, within its affinity and its container's quota."""
    return cv2.getNumberOfCPUs()


def ordered_map(
    function: Callable[[T], U], items: Iterable[T], workers: int = 0, ahead: int = 0
) -> Generator[U, None, None]:
    """Results in order. At most `ahead` items are in hand, so memory is flat; both default by core count."""
    workers = workers or core_count()
    pending: deque[Future[U]] = deque()
    pool = ThreadPoolExecutor(workers)
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= (ahead or 2 * workers):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
