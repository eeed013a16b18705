"""What the single file does differently when it is used from a desktop, and what it does with its own contents."""

import ctypes
import os
import shutil
import sys
from pathlib import Path

from kcpp._errors import KcppError
from kcpp._program import IS_FROZEN, bundle_folder, has_screen
from kcpp.cli.flags import UsageError

_OWN_PROCESSES = 2  # the single file, and the program that it unpacked


def with_flags_for_a_drop(arguments: list[str]) -> list[str]:
    """A file manager passes the dropped file and nothing else. Whoever dropped it wants to see the chat."""
    if len(arguments) != 1 or not os.path.isabs(arguments[0]) or not os.path.exists(arguments[0]):  # noqa: PTH110, PTH117
        return arguments
    if sys.platform == "win32":
        sharing_the_console = ctypes.windll.kernel32.GetConsoleProcessList((ctypes.c_uint * 1)(), 1)
        return [*arguments, "--launch"] if sharing_the_console <= _OWN_PROCESSES else arguments
    else:  # noqa: RET505
        # With no terminal to stop the server in, it needs the launcher's window.
        return [*arguments, "--launch", "--showgui"] if has_screen() and not _has_terminal() else arguments


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return any(map(os.isatty, range(3)))
    return True


def raise_console() -> None:
    """Windows slows a program whose window is in the background."""
    if sys.platform == "win32":
        window = ctypes.c_void_p(ctypes.WINFUNCTYPE(ctypes.c_void_p)(("GetConsoleWindow", ctypes.windll.kernel32))())
        ctypes.windll.user32.ShowWindow(window, 9)  # SW_RESTORE
        ctypes.windll.user32.SetForegroundWindow(window)


def unpack(name: str) -> Path:
    """Copies the bundle to an empty or new folder, and returns the program in it."""
    if not IS_FROZEN:
        raise UsageError("--unpack works in the single file only. This kcpp is a Python package already.")
    folder = Path(os.path.expanduser(name)).absolute()  # noqa: PTH111
    try:
        if folder.exists() and any(folder.iterdir()):
            raise UsageError(f"--unpack: {folder} is not empty.")
        if folder.resolve().is_relative_to(bundle_folder().resolve()):
            raise UsageError(f"--unpack: {folder} is inside the program.")
        lock = shutil.ignore_patterns(".in-use")
        shutil.copytree(bundle_folder(), folder, symlinks=True, ignore=lock, dirs_exist_ok=True)
    except shutil.Error as errors:
        raise KcppError(f"Cannot write to {folder}: {errors.args[0][0][2]}.") from None
    except OSError as error:
        raise KcppError(f"Cannot write to {folder}: {error.strerror}.") from None
    return folder / Path(sys.executable).name
