"""How fast the loader delivers examples, with no model to wait for."""

import time
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from jaxvfi.data.loader import Loader
from jaxvfi.data.parallel import core_count
from jaxvfi.errors import UserError
from jaxvfi.reporting import SILENT, Reporter
from jaxvfi.tables import text_table
from jaxvfi.training.config import Config
from jaxvfi.training.run import open_data

_CACHED_EXAMPLES = 512
_SECONDS = 3.0


@dataclass(frozen=True)
class LoadingSpeed:
    threads: int
    examples_per_second: float


def measure_loading(
    config: Config, thread_counts: Sequence[int] = (), reporter: Reporter = SILENT
) -> list[LoadingSpeed]:
    """By default on 1, 2, 4 and so on threads, up to one for each core."""
    if min(thread_counts, default=1) < 1:
        raise UserError(f"--input-only takes thread counts of 1 or more, not {min(thread_counts)}.")
    cores = core_count()
    counts = sorted(set(thread_counts) or {2**n for n in range(cores.bit_length())} | {cores})
    loader = open_data(replace(config, steps=-(-_CACHED_EXAMPLES // config.batch_size)), reporter).loader
    _examples_per_second(loader, counts[-1])  # The files come into the system's cache.
    return [LoadingSpeed(count, _examples_per_second(loader, count)) for count in counts]


def loading_table(results: Sequence[LoadingSpeed]) -> str:
    least = results[0].examples_per_second
    rows = [
        (str(each.threads), f"{each.examples_per_second:.0f}", f"{each.examples_per_second / least:.2f}")
        for each in results
    ]
    return text_table(("Threads", "Examples/s", "Speed-up"), rows, 0)


def _examples_per_second(loader: Loader, threads: int) -> float:
    started, steps = time.perf_counter(), 0
    with closing(loader.batches(0, threads=threads)) as batches:
        while (seconds := time.perf_counter() - started) < _SECONDS:
            next(batches)
            steps += 1
    return steps * loader.batch_size / seconds
