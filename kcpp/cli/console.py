"""Lines and progress for whoever watches: live bars on a terminal, and an occasional line in a log."""

import time
from collections.abc import Hashable
from typing import TextIO, cast

import rich.console
import rich.progress

from kcpp.cli.outlet import Outlet

_SECONDS_BETWEEN_LOG_LINES = 2


class Console:
    def __init__(self, stream: TextIO) -> None:
        self._outlet = Outlet(stream)
        self._rich = rich.console.Console(
            file=cast(TextIO, self._outlet), highlight=False, markup=False, emoji=False, soft_wrap=True
        )
        # Redrawn only on news, so that an idle server runs no timer.
        self._bars = rich.progress.Progress(
            rich.progress.TextColumn("{task.description}", markup=False),
            rich.progress.BarColumn(bar_width=20),
            rich.progress.TextColumn("{task.fields[amount]}"),
            rich.progress.TimeRemainingColumn(),
            console=self._rich,
            auto_refresh=False,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )
        self._tasks: dict[Hashable, rich.progress.TaskID] = {}
        self._last_shown: dict[Hashable, float] = {}

    def line(self, text: str) -> None:
        if self._tasks:
            self._rich.print(text)
        else:
            self._outlet.write(f"{text}\n")

    def drain(self) -> None:
        """Call before printing by other means, to keep the order."""
        self._outlet.drain()

    def progress(self, key: Hashable, label: str, done: float, total: float | None, amount: str) -> None:
        now = time.monotonic()
        if not self._rich.is_interactive:
            if now - self._last_shown.setdefault(key, now) >= _SECONDS_BETWEEN_LOG_LINES:
                self._last_shown[key] = now
                self.line(f"{label}: {amount}")
        elif key not in self._tasks:
            self._bars.start()
            self._tasks[key] = self._bars.add_task(label, total=total, completed=int(done), amount=amount)
            self._last_shown[key] = now
        elif now - self._last_shown[key] >= 0.1:
            self._last_shown[key] = now
            self._bars.update(self._tasks[key], completed=done, total=total, amount=amount, refresh=True)

    def end_progress(self, key: Hashable) -> None:
        self._last_shown.pop(key, None)
        if key in self._tasks:
            self._bars.remove_task(self._tasks.pop(key))
            self._bars.refresh()
            if not self._tasks:
                self._bars.stop()

    def close(self) -> None:
        """Gives the terminal its cursor back."""
        for key in list(self._tasks):
            self.end_progress(key)
        self.drain()
