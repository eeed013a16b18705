"""How a server behaves as the launcher's child: it reports progress as data, and stops when its input closes."""

import io
import json
import os
import signal
import sys
import threading
from collections.abc import Hashable
from typing import TextIO

from kcpp.cli.console import Console

VARIABLE = "KCPP_UNDER_LAUNCHER"
PROGRESS_MARK = "\x1e"


class _ReportingConsole(Console):
    _reported = ""

    def progress(self, key: Hashable, label: str, done: float, total: float | None, amount: str) -> None:  # noqa: ARG002
        report = json.dumps([label, round(done / total, 3) if total else None, amount])
        if report != self._reported:
            self._reported = report
            self.line(PROGRESS_MARK + report)


def console_for(stream: TextIO) -> Console:
    if not os.environ.pop(VARIABLE, ""):
        return Console(stream)
    for each in (sys.stdout, sys.stderr):
        if isinstance(each, io.TextIOWrapper):
            each.reconfigure(encoding="utf-8", errors="replace")
    # The pipe closes however the launcher ends. It moves off standard input, so that no command inherits it.
    pipe = os.dup(0)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), 0)
    threading.Thread(target=_interrupt_at_end_of, args=(pipe,), daemon=True).start()
    return _ReportingConsole(stream)


def _interrupt_at_end_of(pipe: int) -> None:
    while os.read(pipe, 1):
        pass
    if sys.platform == "win32":
        signal.raise_signal(signal.SIGINT)
    else:
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
