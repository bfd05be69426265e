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
from types import SimpleNamespace

from jaxvfi.allocator import reusing_memory

_TURN_SECONDS = 1.0
"""Shorter work is repeated for this long, and its mean counts as one turn."""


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
    """Ours, and then any peers."""
    target: str = ""
    is_long: bool = False
    """If so, the peers may be given fewer turns."""


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    """The median of `turns`."""
    turns: list[float]
    cpu_seconds: float
    peak_bytes: int
    flops: float
    note: str


def warm(run: Callable[[], object]) -> Callable[[], object]:
    """Run it until it is compiled and the allocator has settled."""
    # Both sides keep freed memory from call to call, as ours does while it is in steady use.
    # No sooner than here: it starts a thread, which must come after `use_one_heap`.
    _for_life.enter_context(reusing_memory(SimpleNamespace(platform="cpu")))
    for _ in range(2):
        run()
    return run


def measure(case: Case, repeats: int, peer_repeats: int = 0) -> list[Timing]:
    """The medians of each contender."""
    context = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        workers = {name: stack.enter_context(ProcessPoolExecutor(1, context)) for name in case.contenders}
        for name, worker in workers.items():
            worker.submit(_prepare, case.contenders[name]).result()
        for turn in range(repeats):
            is_ours_alone = case.is_long and 0 < peer_repeats <= turn
            for worker in list(workers.values())[: 1 if is_ours_alone else None]:
                # Idle threads spin for a moment, and would do so in the other's turn.
                time.sleep(0.05)
                worker.submit(_run).result()
        return [worker.submit(_finish, name).result() for name, worker in workers.items()]


# The rest runs in the workers.
_work: Work
_for_life = ExitStack()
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
    cpu, started, calls = _usage()[0], time.perf_counter(), 0
    while (seconds := time.perf_counter() - started) < _TURN_SECONDS or not calls:
        _work.run()
        calls += 1
    _runs.append((seconds / calls, (_usage()[0] - cpu) / calls))


def _finish(name: str) -> Timing:
    _for_life.close()
    turns, cpu = zip(*_runs, strict=True)
    seconds, cpu_seconds = statistics.median(turns), statistics.median(cpu)
    return Timing(name, seconds, list(turns), cpu_seconds, _usage()[1], _work.flops, _work.note())
