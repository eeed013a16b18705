"""Ends a worker whose server is gone, even if it hangs or is stopped."""

import contextlib
import ctypes
import os
import select
import signal
import sys
import threading
import time

import psutil

from kcpp.engine import wire

_PR_SET_PDEATHSIG = 1


def guard_against_orphanhood(is_saving: threading.Event) -> None:
    """A sound worker ends by itself before this does anything, with its cache on the disk."""

    def guard() -> None:
        _wait_until_the_server_lets_go()
        if is_saving.wait(wire.GRACE_SECONDS):
            time.sleep(wire.SAVING_SECONDS)
        os._exit(1)

    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGCONT))
    threading.Thread(target=guard, daemon=True).start()


def _wait_until_the_server_lets_go() -> None:
    if sys.platform == "win32":
        with contextlib.suppress(psutil.NoSuchProcess):
            psutil.Process(int(os.environ.get(wire.SERVER_VARIABLE) or os.getppid())).wait()
    else:
        hang_up = select.poll()
        hang_up.register(sys.stdin.fileno(), select.POLLHUP)
        hang_up.poll()
