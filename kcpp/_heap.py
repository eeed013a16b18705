"""Returns freed memory to the system. glibc keeps what lies between live blocks, which grows with each request."""

import contextlib
import ctypes
import functools
import sys
import threading
import time

_SECONDS_BETWEEN_TRIMS = 10


@functools.cache
def keep_heap_trimmed() -> None:
    """For the rest of the process's life."""
    if sys.platform == "linux":
        threading.Thread(target=_trim_forever, name="heap", daemon=True).start()


def _trim_forever() -> None:
    with contextlib.suppress(AttributeError):  # musl has no such function
        trim = ctypes.CDLL(None).malloc_trim
        while True:
            time.sleep(_SECONDS_BETWEEN_TRIMS)
            trim(ctypes.c_size_t(0))
