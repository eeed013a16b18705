"""Colours as (light, dark), which are the browser app's; fonts; and what the desktop asks for."""

import contextlib
import ctypes
import os
import re
import subprocess
import sys
import tkinter
import tkinter.font
from pathlib import Path

import customtkinter as ctk

from kcpp._program import outside_environment

Colour = tuple[str, str]

PAGE = ("#fbfaf8", "#1b1c1c")
SIDE = ("#f4f2ee", "#151616")
RAISED = ("#ffffff", "#242626")
SUNKEN = ("#e9e6e0", "#333636")
LINE = ("#e0ddd6", "#353838")
LINE_STRONG = ("#8f8b83", "#777b7a")
TEXT = ("#22211f", "#e7e6e2")
MUTED = ("#625f58", "#a6a8a4")
ACCENT = ("#1f6f64", "#6cc5b5")
ACCENT_HOVER = ("#185a51", "#86d3c5")
ACCENT_WASH = ("#e2efec", "#1f3330")
ON_ACCENT = ("#ffffff", "#0e211e")
DANGER = ("#a3322a", "#f2a199")
DANGER_WASH = ("#fbeeec", "#2d1f1e")

_families = {"text": "", "mono": ""}


def load_fonts() -> None:
    """Smooth corners are drawn with a font, which customtkinter can install only where there is a home to write to."""
    if sys.platform != "linux":
        return
    with contextlib.suppress(OSError):
        folder = os.fsencode(Path(ctk.__file__).with_name("assets") / "fonts")
        if ctypes.CDLL("libfontconfig.so.1").FcConfigAppFontAddDir(None, folder):
            ctk.DrawEngine.preferred_drawing_method = "font_shapes"


def choose_fonts(root: tkinter.Tk) -> None:
    installed = tkinter.font.families(root)
    if sys.platform == "linux" and "CustomTkinter_shapes_font" not in installed:  # a Tk without fontconfig, as conda's
        ctk.DrawEngine.preferred_drawing_method = "polygon_shapes"
    wishes = {"text": ("Segoe UI", "Inter", "Noto Sans", "Roboto"), "mono": ("Consolas", "Menlo", "DejaVu Sans Mono")}
    for kind, standard in (("text", "TkDefaultFont"), ("mono", "TkFixedFont")):
        usual = tkinter.font.nametofont(standard, root).actual("family")
        _families[kind] = (
            usual if sys.platform == "darwin" else next(filter(installed.__contains__, wishes[kind]), usual)
        )


def font(size: int = 14, weight: str = "normal") -> tuple[str, int, str]:
    return _families["text"], size, weight


def mono(size: int = 12) -> tuple[str, int, str]:
    return _families["mono"], size, "normal"


def _answer_of(*command: str) -> str:
    with contextlib.suppress(OSError, subprocess.SubprocessError):
        options = {"capture_output": True, "text": True, "errors": "replace", "timeout": 0.5}
        return str(subprocess.run(command, env=outside_environment(), check=False, **options).stdout)  # type: ignore[call-overload]
    return ""


def desktop_scale() -> float:
    """customtkinter and Tk see to this themselves on Windows and macOS."""
    if sys.platform != "linux":
        return 1
    if dots := re.search(r"^Xft\.dpi:\s*(\d+)", _answer_of("xrdb", "-query"), re.MULTILINE):
        return min(max(int(dots[1]) / 96, 1), 4)
    return {"2": 2, "3": 3}.get(os.environ.get("GDK_SCALE", ""), 1)


def desktop_appearance() -> str:
    """Asked once: customtkinter's own "system" mode would start a program many times a second on Linux."""
    if sys.platform == "linux":
        asked = (
            _answer_of("gsettings", "get", "org.gnome.desktop.interface", key) for key in ("color-scheme", "gtk-theme")
        )
        return "dark" if any("dark" in answer.lower() for answer in asked) else "light"
    import darkdetect

    return "dark" if darkdetect.isDark() else "light"
