"""Slow work on a thread, with its result handed back on Tk's."""

import queue
import threading
import tkinter
import traceback
from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from kcpp._errors import KcppError

Result = TypeVar("Result")

_POLL_MILLISECONDS = 30


def message_of(error: BaseException) -> str:
    if isinstance(error, KcppError):
        return str(error)
    traceback.print_exception(error)
    return f"Something went wrong in kcpp itself: {error!r}"


class Background:
    """Does one job at a time. Only the newest counts: one that was waiting is dropped, as is an older one's result."""

    def __init__(self, widget: tkinter.Misc) -> None:
        self._widget = widget
        self._waiting: Callable[[], Callable[[], object]] | None = None
        self._is_busy = False
        self._done: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()

    def run(self, job: Callable[[], Result], then: Callable[[Result], Any], failed: Callable[[str], Any]) -> None:
        def attempt() -> Callable[[], object]:
            try:
                return partial(then, job())
            except Exception as error:
                return partial(failed, message_of(error))

        self._waiting = attempt
        if not self._is_busy:
            self._start_next()

    def _start_next(self) -> None:
        attempt, self._waiting, self._is_busy = self._waiting, None, True
        assert attempt
        threading.Thread(target=lambda: self._done.put(attempt()), daemon=True).start()
        self._poll()

    def _poll(self) -> None:
        self._widget.after(_POLL_MILLISECONDS, self._collect)

    def _collect(self) -> None:
        if self._done.empty():
            self._poll()
            return
        deliver, self._is_busy = self._done.get(), False
        if self._waiting:
            self._start_next()
        else:
            deliver()
