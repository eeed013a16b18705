"""The launcher: a window that picks a model and its settings, and runs the server as a child process.

The widgets are in `ui`, and everything else works without a display. The window shows before the declarations of the
settings are imported, so this module, `remembered` and `ui.window` import little.
"""

import contextlib
import os
import sys
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from kcpp._errors import KcppError
from kcpp._program import has_screen


class NoWindowError(KcppError):
    """The message says why, as the end of a sentence."""


@contextlib.contextmanager
def _locale_for_tk() -> Iterator[None]:
    """Tk must spell paths as Python does. It asks the locale once, as it starts, and with none it takes Latin-1."""
    names = [name for name in ("LC_ALL", "LC_CTYPE", "LANG") if os.environ.get(name)]
    is_utf8 = names and "utf8" in os.environ[names[0]].lower().replace("-", "")
    if sys.platform != "linux" or sys.getfilesystemencoding() != "utf-8" or is_utf8:
        yield
        return
    before, os.environ["LC_ALL"] = os.environ.get("LC_ALL"), "C.UTF-8"
    try:
        yield
    finally:
        del os.environ["LC_ALL"]
        os.environ.update({"LC_ALL": before} if before else {})


def open_launcher(given: Mapping[str, Any] | None = None, notes: Sequence[str] = ()) -> None:
    """Returns when the window has been closed. `given` holds flags by their keys."""
    if not has_screen():
        raise NoWindowError("there is no display")
    with _locale_for_tk():
        try:
            import tkinter

            from kcpp.launcher.ui.window import Window
        except ImportError as error:
            raise NoWindowError(f"Tk cannot be loaded ({error})") from None
        try:
            window = Window()
        except tkinter.TclError as error:
            raise NoWindowError(f"the display cannot be used ({error})") from None
    window.run(given or {}, notes)
