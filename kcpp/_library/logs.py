"""kcpp's notes and llama.cpp's lines, for `logging`."""

import atexit
import logging
import os
from typing import Any

from kcpp.engine.library import Library

notes = logging.getLogger("kcpp")
notes.addHandler(logging.NullHandler())
_native = logging.getLogger("kcpp.native")
_LEVELS = {1: logging.ERROR, 2: logging.WARNING, 3: logging.INFO, 4: logging.DEBUG}  # by kcpp_log_level


class _Forwarder:
    def __init__(self) -> None:
        self._library = library = Library()
        self._callback = library.ffi.callback("kcpp_log_callback", self._forward)
        atexit.register(library.c.kcpp_log_to, library.ffi.NULL, 0)

    def follow_level(self) -> None:
        wanted = max((level for level, ours in _LEVELS.items() if _native.isEnabledFor(ours)), default=0)
        self._library.c.kcpp_log_to(self._callback, wanted)

    def _forward(self, level: int, line: Any, length: int) -> None:
        text = self._library.ffi.unpack(line, length).decode(errors="replace")
        _native.log(_LEVELS.get(level, logging.INFO), "%s", text)


_forwarders: dict[str | None, _Forwarder] = {}


def follow_level() -> None:
    """Lines that nobody wants stay native, so that the engine does not wait for the GIL."""
    build = os.environ.get("KCPP_LIBRARY")
    (_forwarders.get(build) or _forwarders.setdefault(build, _Forwarder())).follow_level()
