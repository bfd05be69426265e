import platform
import subprocess
import sys

import pytest

SCRIPT = """
import resource, threading
import numpy as np
import jax
from jaxvfi.allocator import reusing_memory, use_one_heap

def megabytes():
    return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize() >> 20

def faults():
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt

use_one_heap()
device = jax.devices("cpu")[0]
start, sizes, counts = megabytes(), [], []
lengths = [(100 + 4 * step) << 20 for step in range(12)]
with reusing_memory(device):
    # Untouched gaps between live blocks, so that each length goes to a place of its own.
    blocks = [np.empty(size, np.uint8) for length in lengths for size in (length + 4096, 99 << 20)]
    del blocks[::2]
for length in lengths[:1] * 3 + lengths:
    before = faults()
    with reusing_memory(device):
        b"x" * length
    counts.append(faults() - before)
    sizes.append(megabytes() - start)
for thread in threading.enumerate()[1:]:
    thread.join()
idle = megabytes() - start
scratch = b"x" * (200 << 20)
del scratch
print(max(counts[1:4]), max(sizes), idle, megabytes() - start)
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc is tuned")
def test_memory_is_reused_bounded_and_handed_back():
    output = subprocess.run(
        [sys.executable, "-c", SCRIPT], stdout=subprocess.PIPE, check=True, timeout=120
    ).stdout
    faults, peak, idle, after_other_work = map(int, output.split())
    assert faults < 1000 and 100 <= peak < 1000
    assert idle < 20 and after_other_work < 20
