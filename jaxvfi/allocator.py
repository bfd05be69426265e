"""Keeping the memory that one frame or step has used for the next."""

import ctypes
import platform

from jaxvfi.compiling import CPU_ONLY

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_LARGEST_INT = 2**31 - 1
_APPLIES = CPU_ONLY and platform.libc_ver()[0] == "glibc"


def reuse_freed_memory() -> None:
    """Tell glibc to keep large freed blocks, in one heap. It works fully only before JAX starts its threads.

    XLA allocates a program's scratch memory at each call. By default glibc maps such a block anew and hands
    it back afterwards, and the page faults then take a quarter of a frame's time.
    """
    if _APPLIES:
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, _LARGEST_INT)
        mallopt(_M_TRIM_THRESHOLD, _LARGEST_INT)


def release_freed_memory() -> None:
    """Hand back what is free now. Compiling leaves many gaps that are too small for frames to use."""
    if _APPLIES:
        ctypes.CDLL(None).malloc_trim(0)
