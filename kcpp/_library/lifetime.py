"""Keeps what is native open while calls use it, and closes it once, whoever asks and whenever."""

import atexit
import os
import threading
import weakref
from collections.abc import Callable
from queue import SimpleQueue
from types import TracebackType

from kcpp._errors import ClosedError, EngineError

# Whoever drops a model may hold a lock that closing needs, such as a log handler's.
_LONGEST_WAIT_WHEN_DROPPED = 2.0
_unfreed: set["Lifetime"] = set()


@atexit.register
def _close_all() -> None:
    """Also waits for those that are closing already, whose threads would be killed in native code."""
    for timeout in (0, None):  # all are told first, since one's hook may be waiting for another
        for lifetime in _unfreed.copy():
            lifetime.close(timeout)


class Lifetime:
    """A thread of its own does the closing, and nothing here takes a lock.

    That is because the wish to close can come in the middle of anything: from the garbage collector, a signal's
    handler, or a user's function that the engine is waiting for.
    """

    def __init__(self, name: str, stop: Callable[[], None], free: Callable[[], None]) -> None:
        """`stop` makes running calls return soon, and `free` comes after the last of them."""
        self.own_threads: set[int] = set()  # closing waits for these, so they must not wait for it
        self._name, self._process = name, os.getpid()
        self._is_closing = False
        self._calls: set[_Call] = set()
        self._news: SimpleQueue[None] = SimpleQueue()
        self._closer = threading.Thread(target=self._close_when_asked, args=(stop, free), name="kcpp", daemon=True)
        self._closer.start()
        _unfreed.add(self)

    @property
    def closed(self) -> bool:
        return self._is_closing or self.is_inherited

    @property
    def is_inherited(self) -> bool:
        """A forked process has the memory, and none of the threads."""
        return os.getpid() != self._process

    def refusal(self) -> ClosedError:
        if self.is_inherited:
            return ClosedError(f"{self._name} belongs to the process that loaded it. Send this one a pickled copy.")
        return ClosedError(f"{self._name} is closed.")

    def use(self) -> "_Call":
        """A block in which nothing is freed. Raises ClosedError."""
        return _Call(self)

    def end_with(self, owner: object) -> None:
        """Closes when `owner` is dropped, or else at exit."""
        weakref.finalize(owner, self._close_unasked).atexit = False

    def close(self, timeout: float | None = None) -> None:
        if self.is_inherited:
            return
        self._is_closing = True
        self._news.put(None)
        awaited = {self._closer.ident, *self.own_threads, *(call.thread for call in self._calls.copy())}
        if threading.get_ident() not in awaited:
            self._closer.join(timeout)

    def _close_unasked(self) -> None:
        # The collector may run on any thread, even the engine's.
        self.close(_LONGEST_WAIT_WHEN_DROPPED if threading.get_ident() == threading.main_thread().ident else 0)

    def _close_when_asked(self, stop: Callable[[], None], free: Callable[[], None]) -> None:
        self._news.get()
        stop()
        while self._calls:
            self._news.get()
        free()
        _unfreed.discard(self)


class _Call:
    def __init__(self, lifetime: Lifetime) -> None:
        self._lifetime = lifetime
        self.thread = threading.get_ident()

    def __enter__(self) -> None:
        # In this order, either the closer sees the call or the call sees the closing.
        self._lifetime._calls.add(self)
        if self._lifetime.closed:
            self._leave()
            raise self._lifetime.refusal()

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        self._leave()
        if isinstance(error, EngineError) and self._lifetime.closed:
            raise self._lifetime.refusal() from None

    def _leave(self) -> None:
        self._lifetime._calls.discard(self)
        if self._lifetime._is_closing:
            self._lifetime._news.put(None)
