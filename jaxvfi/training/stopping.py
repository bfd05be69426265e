"""Time and signals, which all hosts must see alike if they are to save and stop at the same step."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import jax

from jaxvfi.training.hosts import from_all_hosts

_STEPS_BETWEEN_MEETINGS = 5


@dataclass(frozen=True)
class Reading:
    since_start: float = 0.0
    """Seconds since this process began the run."""
    on_steps: float = 0.0
    """The part of them spent on steps, rather than on compiling, validating and saving."""
    signal: int = 0


def hosts_meet_after(step: int) -> bool:
    """Several hosts compare notes only every few steps, since they must wait for the devices to do it."""
    return jax.process_count() > 1 and step % _STEPS_BETWEEN_MEETINGS == 0


class Clock:
    def __init__(self) -> None:
        self._start = time.monotonic()
        self._signal = 0
        self._reading = Reading()

    @contextmanager
    def catching_signals(self) -> Iterator[None]:
        """SIGTERM and Ctrl-C become a request to stop. A second Ctrl-C stops at once."""

        def note(number: int, frame: Any) -> None:
            if self._signal == number == signal.SIGINT:
                raise KeyboardInterrupt
            self._signal = number

        on_main_thread = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGTERM, signal.SIGINT) if on_main_thread else ()
        previous = {number: signal.signal(number, note) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler or signal.SIG_DFL)

    def pass_on_signal(self) -> None:
        """A signal that came too late to stop this run still stops whatever was to follow it."""
        if self._signal:
            signal.raise_signal(self._signal)

    def read(self, step: int, on_steps: float) -> Reading:
        """Call it after every step, on every host."""
        if jax.process_count() == 1 or hosts_meet_after(step):
            own = time.monotonic() - self._start, on_steps, self._signal
            since_start, on_steps, number = from_all_hosts(own).max(axis=0).tolist()
            self._reading = Reading(since_start, on_steps, int(number))
        return self._reading
