"""Keeping the memory that one frame or step has used for the next, and handing it back afterwards.

XLA allocates a program's scratch memory at each call. By default glibc maps such a block anew and unmaps it
afterwards, and on a CPU the page faults then take a quarter of a frame's time.
"""

import ctypes
import mmap
import platform
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from jaxvfi.hardware import expects_cpu

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_KEEP = {_M_MMAP_THRESHOLD: 2**31 - 1, _M_TRIM_THRESHOLD: 2**31 - 1}
_USUAL = {_M_MMAP_THRESHOLD: 32 << 20, _M_TRIM_THRESHOLD: 64 << 20}
"""Where glibc's own thresholds end up in a process that frees large arrays."""
_IDLE_SECONDS = 1.0
_SETTLING_CALLS = 2
_SLACK = 512 << 20
"""How far the process may grow before free memory goes back. Each time costs the page faults of a call."""

_SIZES = Path("/proc/self/statm")
_GLIBC: Any = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" and _SIZES.exists() else None


def use_one_heap() -> None:
    """Call it before JAX starts its threads: a thread's own heap cannot keep a block of over 64 MB."""
    if _GLIBC and expects_cpu():
        _GLIBC.mallopt(_M_ARENA_MAX, 1)


@contextmanager
def reusing_memory(device: Any) -> Iterator[None]:
    """Around a frame, a step or a whole run. Freed memory is kept until no such work has run for a second."""
    if not (_GLIBC and device.platform == "cpu"):
        yield
        return
    _HEAP.enter()
    try:
        yield
    finally:
        _HEAP.leave()


def release_freed_memory() -> None:
    """Hand back what is free now. Compiling leaves many gaps that are too small for frames to use."""
    _HEAP.release()


class _Heap:
    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._keeping, self._users, self._last_use = False, 0, 0.0
        self._calls = self._settled_size = 0

    def enter(self) -> None:
        with self._lock:
            self._users += 1
            if not self._keeping:
                self._keep(True)
                threading.Thread(target=self._release_when_idle, daemon=True).start()

    def leave(self) -> None:
        """Small allocations split the kept block now and then. XLA takes another, and the first must go."""
        size = int(_SIZES.read_bytes().split()[1]) * mmap.PAGESIZE
        with self._lock:
            self._users, self._calls, self._last_use = self._users - 1, self._calls + 1, time.monotonic()
            if self._calls <= _SETTLING_CALLS:
                self._settled_size = max(self._settled_size, size)
            elif size - self._settled_size > _SLACK:
                self.release()

    def release(self) -> None:
        with self._lock:
            if self._keeping:
                _GLIBC.malloc_trim(0)
                self._calls = self._settled_size = 0

    def _keep(self, keeping: bool) -> None:
        self._keeping = keeping
        for setting, value in (_KEEP if keeping else _USUAL).items():
            _GLIBC.mallopt(setting, value)

    def _release_when_idle(self) -> None:
        while True:
            time.sleep(_IDLE_SECONDS / 4)
            with self._lock:
                if not self._users and time.monotonic() - self._last_use > _IDLE_SECONDS:
                    self.release()
                    self._keep(False)
                    return


_HEAP = _Heap()
