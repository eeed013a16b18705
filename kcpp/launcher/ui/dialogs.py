"""The system's file dialogs, which start where people keep what they have downloaded."""

import sys
import tkinter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import platformdirs

# On Linux Tk draws them itself, and lists hidden files unless it is told otherwise once its script is loaded.
_HIDE_HIDDEN_FILES = """
auto_load ::tk::dialog::file::
set ::tk::dialog::file::showHiddenBtn 1
set ::tk::dialog::file::showHiddenVar 0
"""


def ask(dialog: Callable[..., Any], parent: tkinter.Misc, title: str, **options: Any) -> str:
    """`dialog` is one of tkinter.filedialog's. Empty if it was cancelled."""
    if sys.platform == "linux":
        parent.tk.eval(_HIDE_HIDDEN_FILES)
        downloads = platformdirs.user_downloads_path()
        options["initialdir"] = downloads if downloads.is_dir() else Path.home()
    return dialog(parent=parent, title=title, **options) or ""
