"""A stream that never makes its writer wait or fail, so that a paused or closed terminal cannot stop the server."""

import contextlib
import io
import os
import queue
import threading
from typing import TextIO

_MOST_WAITING_WRITES = 10_000


class Outlet(io.TextIOBase):
    """Writes from a thread of its own, and drops what it cannot."""

    def __init__(self, stream: TextIO) -> None:
        self._stream, self._encoding, self._is_terminal = stream, stream.encoding or "utf-8", stream.isatty()
        self._waiting: queue.Queue[str | threading.Event] = queue.Queue(_MOST_WAITING_WRITES)
        threading.Thread(target=self._forward, daemon=True).start()

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return self._encoding

    def isatty(self) -> bool:
        return self._is_terminal

    def write(self, text: str) -> int:
        self._offer(text)
        return len(text)

    def drain(self) -> None:
        """Waits a moment for what has been written to appear."""
        written = threading.Event()
        self._offer(written)
        written.wait(1)

    def _offer(self, item: str | threading.Event) -> None:
        with contextlib.suppress(queue.Full):
            self._waiting.put_nowait(item)

    def _forward(self) -> None:
        while True:
            if isinstance(item := self._waiting.get(), threading.Event):
                item.set()
                continue
            with contextlib.suppress(OSError, ValueError):
                self._write_now(item)

    def _write_now(self, text: str) -> None:
        try:
            descriptor = self._stream.fileno()
        except io.UnsupportedOperation:  # a stream in memory, which cannot get stuck
            self._stream.write(text)
            return
        # Not through the stream's buffer, whose lock a stuck write would hold against Python's exit.
        data = text.encode(self._encoding, "replace")
        while data:
            data = data[os.write(descriptor, data) :]
