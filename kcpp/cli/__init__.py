"""The command line: flags, the console, and the modes that run in a terminal."""

import contextlib
import signal
import sys
from collections.abc import Sequence

_KILLED_BY = 128  # plus the signal's number, as shells report it


def _stop_in_order_on_signals() -> None:
    # A shell starts background jobs with SIGINT ignored, and `kill -INT` should stop those too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(_KILLED_BY + number))

    def terminal_closed(number: int, _frame: object) -> None:
        signal.signal(number, lambda *_: None)  # the shell and the kernel each send one
        signal.raise_signal(signal.SIGTERM)

    if sys.platform != "win32" and signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        signal.signal(signal.SIGHUP, terminal_closed)


def main(arguments: Sequence[str] | None = None) -> int:
    _stop_in_order_on_signals()
    try:
        # A double-click: the window shows before the flags are imported. If it cannot, the usual way says why.
        if not (sys.argv[1:] if arguments is None else arguments):
            from kcpp.launcher import NoWindowError, open_launcher

            with contextlib.suppress(NoWindowError):
                open_launcher()
                return 0
        # Imported here, because that takes long enough for Ctrl+C to land in it.
        from kcpp.cli.entry import run

        return run(arguments)
    except KeyboardInterrupt:
        return _KILLED_BY + signal.SIGINT
