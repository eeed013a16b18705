"""How kcpp starts itself and other programs, whether it is a Python package or the single file."""

import contextlib
import ctypes
import os
import sys
import webbrowser
from collections.abc import Iterator
from pathlib import Path

WORKER_ARGUMENT = "--as-worker"
IS_FROZEN = bool(getattr(sys, "frozen", False))

_PACKAGE_PARENT = Path(__file__).resolve().parents[1]


def bundle_folder() -> Path:
    """Where the single file has unpacked itself."""
    return Path(sys.executable).parent


def own_command() -> list[str]:
    """Starts this same kcpp, given `own_environment()`. The program's arguments may follow."""
    return [_frozen_program()] if IS_FROZEN else [sys.executable, "-P", "-m", "kcpp"]


def worker_command() -> list[str]:
    return [_frozen_program(), WORKER_ARGUMENT] if IS_FROZEN else [sys.executable, "-P", "-m", "kcpp.engine.worker"]


def own_environment() -> dict[str, str]:
    if IS_FROZEN:
        return outside_environment()
    # The child must import this very package, and nothing from the current directory.
    search_path = os.pathsep.join(filter(None, [str(_PACKAGE_PARENT), os.environ.get("PYTHONPATH")]))
    return {**os.environ, "PYTHONPATH": search_path}


def outside_environment() -> dict[str, str]:
    """For any other program: without the variables that lead into the bundle, such as Tcl's."""
    return {
        name: value for name, value in os.environ.items() if not (IS_FROZEN and value.startswith(str(_PACKAGE_PARENT)))
    }


def _identity(file: str) -> tuple[int, int] | None:
    with contextlib.suppress(OSError):
        facts = Path(file).stat()
        return facts.st_size, facts.st_mtime_ns
    return None


_SINGLE_FILE = os.environ.pop("KCPP_SINGLE_FILE", "") if IS_FROZEN else ""
_SINGLE_FILE_AT_START = _identity(_SINGLE_FILE) if _SINGLE_FILE else None


def _frozen_program() -> str:
    """The single file puts back whatever was deleted of the bundle. But it may be gone, or another version by now."""
    is_unchanged = _SINGLE_FILE_AT_START is not None and _identity(_SINGLE_FILE) == _SINGLE_FILE_AT_START
    return _SINGLE_FILE if is_unchanged else sys.executable


def has_screen() -> bool:
    return sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY")))


def open_browser(url: str) -> bool:
    """Whether one was found. Some browsers' commands return only when they close, so call this on a thread."""
    # With no screen, Python would start a text browser in the server's own terminal.
    if not (has_screen() or os.environ.get("BROWSER")):
        return False
    with system_libraries():
        return webbrowser.open(url)


@contextlib.contextmanager
def system_libraries() -> Iterator[None]:
    """On Windows, a child inherits the bundle as its folder of libraries. Elsewhere that is undone at the start."""
    if sys.platform == "win32" and IS_FROZEN:
        ctypes.windll.kernel32.SetDllDirectoryW(None)
        try:
            yield
        finally:
            ctypes.windll.kernel32.SetDllDirectoryW(str(_PACKAGE_PARENT))
    else:
        yield
