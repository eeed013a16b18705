"""The launcher: a window that picks a model and its settings, and runs the server as a child process.

The widgets are in `ui`, and everything else works without a display. The window shows before the declarations of the
settings are imported, so this module, `remembered` and `ui.window` import little.
"""

from collections.abc import Mapping, Sequence
from typing import Any

from kcpp._errors import KcppError
from kcpp._program import has_screen


class NoWindowError(KcppError):
    """The message says why, as the end of a sentence."""


def open_launcher(given: Mapping[str, Any] | None = None, notes: Sequence[str] = ()) -> None:
    """Returns when the window has been closed. `given` holds flags by their keys."""
    if not has_screen():
        raise NoWindowError("there is no display")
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
