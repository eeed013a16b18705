import platform
import subprocess
import sys

import pytest

# The blocks are too small for mappings of their own, and the last one keeps the heap from shrinking.
PROGRAM = """
import psutil, time
from kcpp import _heap

blocks = [b"x" * 50_000 for _ in range(2000)]
del blocks[:-1]
held = psutil.Process().memory_info().rss
_heap._SECONDS_BETWEEN_TRIMS = 0.01
_heap.keep_heap_trimmed()
while held - psutil.Process().memory_info().rss < 80e6:
    time.sleep(0.05)
print("returned")
"""


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc's heap is trimmed")
def test_memory_freed_below_a_live_block_goes_back_to_the_system():
    assert subprocess.check_output([sys.executable, "-c", PROGRAM], text=True, timeout=60) == "returned\n"
