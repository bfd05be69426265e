"""Timing contenders turn about. Each lives in a process of its own, so that peak memory is its own too."""

import multiprocessing
import resource
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """What is timed. Making it is not timed, and leaves it compiled and warm."""

    run: Callable[[], object]
    flops: float = 0
    """Of its convolutions, counted as if each were computed directly."""
    note: Callable[[], str] = str
    """Something to say about the result."""


@dataclass(frozen=True)
class Case:
    title: str
    contenders: dict[str, Callable[[], Work]]
    """Ours, and then the peer if there is one."""
    target: str = ""
    is_long: bool = False
    """If so, it runs once."""


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int
    flops: float
    note: str


def warm(run: Callable[[], object]) -> Callable[[], object]:
    """Run it a few times, until the allocator has settled."""
    for _ in range(3):
        run()
    return run


def measure(case: Case, repeats: int) -> list[Timing]:
    """The medians of each contender."""
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in case.contenders}
        for name, worker in workers.items():
            worker.submit(_prepare, case.contenders[name]).result()
        for _ in range(1 if case.is_long else repeats):
            for worker in workers.values():
                # Idle threads spin for a moment, and would do so in the other's turn.
                time.sleep(0.05)
                worker.submit(_run).result()
        return [worker.submit(_finish, name).result() for name, worker in workers.items()]


# The rest runs in the workers.
_work: Work
_runs: list[tuple[float, float]] = []


def _prepare(make: Callable[[], Work]) -> None:
    global _work
    _work = make()


def _usage() -> tuple[float, int]:
    """CPU seconds and peak bytes, of this process and the commands that it has run."""
    usages = [resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)]
    unit = 1 if sys.platform == "darwin" else 1024
    return sum(use.ru_utime + use.ru_stime for use in usages), unit * max(use.ru_maxrss for use in usages)


def _run() -> None:
    cpu, started = _usage()[0], time.perf_counter()
    _work.run()
    _runs.append((time.perf_counter() - started, _usage()[0] - cpu))


def _finish(name: str) -> Timing:
    seconds, cpu_seconds = map(statistics.median, zip(*_runs, strict=True))
    return Timing(name, seconds, cpu_seconds, _usage()[1], _work.flops, _work.note())
