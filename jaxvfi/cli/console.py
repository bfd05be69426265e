"""Messages and progress bars, on standard error."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeRemainingColumn

from jaxvfi.reporting import Reporter

# Without markup, so that brackets in a file name stay text.
console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)

_LOG_SECONDS = 60
"""How often a log file, where bars cannot be redrawn, gets a line of progress."""


class ConsoleReporter(Reporter):
    def __init__(self, bars: Progress) -> None:
        self._bars = bars
        self._tasks: dict[str, TaskID] = {}
        self._next_line = time.monotonic() + _LOG_SECONDS

    def say(self, message: str) -> None:
        console.print(message)

    def progress(self, task: str, done: int, total: int | None, note: str = "") -> None:
        if task not in self._tasks:
            self._tasks[task] = self._bars.add_task(task, total=total, completed=done, note="", rate="")
        shown = next(bar for bar in self._bars.tasks if bar.id == self._tasks[task])
        if done < shown.completed:
            self._bars.reset(shown.id, completed=done)  # The next job of a batch.
        rate = f"{shown.speed:.1f}/s" if shown.speed else ""
        self._bars.update(self._tasks[task], completed=done, total=total, note=note, rate=rate)
        if not console.is_terminal and time.monotonic() > self._next_line:
            self._next_line = time.monotonic() + _LOG_SECONDS
            console.print(self._bars.make_tasks_table(bar for bar in self._bars.tasks if not bar.finished))


@contextmanager
def console_reporter() -> Iterator[Reporter]:
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TextColumn("{task.fields[rate]}"),
        TimeRemainingColumn(elapsed_when_finished=True),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        refresh_per_second=4,
        redirect_stdout=False,
    ) as bars:
        yield ConsoleReporter(bars)
