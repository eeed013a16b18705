"""Waits that Ctrl+C can end, for threads and for tasks."""

import asyncio
import atexit
import contextlib
import os
import sys
import threading
from collections.abc import Callable
from concurrent.futures import Future
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

Result = TypeVar("Result")
# Gets the fraction that is done, and says whether to go on.
GoesOn = Callable[[float], bool]

# On Windows, Ctrl+C is seen only between waits.
_LONGEST_WAIT = 0.1 if sys.platform == "win32" else None

_exiting = threading.Event()
_at_work: set[Future[Any]] = set()
if sys.platform != "win32":
    os.register_at_fork(after_in_child=_at_work.clear)


@atexit.register
def _end_work() -> None:
    """Python kills a daemon thread that calls back into it at the end, which aborts the process."""
    _exiting.set()
    for outcome in _at_work.copy():
        outcome.exception()


def _next_in(queue: SimpleQueue[Result]) -> Result:
    while True:
        with contextlib.suppress(Empty):
            return queue.get(timeout=_LONGEST_WAIT)


class Changes:
    """Any number of threads and tasks, on any loops, wait until something holds. It takes no lock."""

    def __init__(self) -> None:
        self._wakers: list[Callable[[], object]] = []

    def announce(self) -> None:
        """From one thread at a time."""
        while self._wakers:
            self._wakers.pop(0)()

    def wait(self, holds: Callable[[], bool]) -> None:
        woken: SimpleQueue[None] = SimpleQueue()
        while not holds():
            self._wakers.append(lambda: woken.put(None))
            if not holds():
                _next_in(woken)

    async def await_(self, holds: Callable[[], bool]) -> None:
        loop, woken = asyncio.get_running_loop(), asyncio.Event()

        def wake() -> None:
            with contextlib.suppress(RuntimeError):  # the loop has closed
                loop.call_soon_threadsafe(woken.set)

        while not holds():
            woken.clear()
            self._wakers.append(wake)
            if not holds():
                await woken.wait()


def aside(
    work: Callable[[GoesOn], Result],
    on_progress: Callable[[float], object] = lambda _fraction: None,
    discard: Callable[[Result], object] = lambda _result: None,
) -> Result:
    """Runs a long native call on another thread, and `on_progress` on this one.

    An exception here, Ctrl+C included, tells the work to stop, and is raised once it has. The caller's thread also
    stays free of OpenMP's state, which would hang it in a forked process.
    """
    fractions: SimpleQueue[float | None] = SimpleQueue()
    outcome: Future[Result] = Future()
    is_wanted, is_daemon = True, threading.current_thread().daemon

    def is_abandoned() -> bool:
        return is_daemon and _exiting.is_set()

    def goes_on(fraction: float) -> bool:
        fractions.put(fraction)
        return is_wanted and not is_abandoned()

    def run() -> None:
        try:
            _at_work.add(outcome)  # before the check, so that the exit either waits for this or is seen
            if is_abandoned():
                raise SystemExit
            outcome.set_result(work(goes_on))
        except BaseException as error:
            outcome.set_exception(SystemExit() if is_abandoned() else error)  # which ends a thread quietly
        _at_work.discard(outcome)
        fractions.put(None)

    threading.Thread(target=run, name="kcpp").start()
    try:
        while (fraction := _next_in(fractions)) is not None:
            on_progress(fraction)
    except BaseException:
        is_wanted = False
        if not outcome.exception():
            discard(outcome.result())
        raise
    return outcome.result()
