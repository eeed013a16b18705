"""Two small pages: saving and sharing the settings, and the look of the window."""

from collections.abc import Callable
from tkinter import filedialog
from typing import TYPE_CHECKING, Any

import customtkinter as ctk

from kcpp.launcher.command import command_line
from kcpp.launcher.remembered import APPEARANCES, SCALES
from kcpp.launcher.setup import Setup
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.controls import Button, Label, Output, Select, copy, frame
from kcpp.launcher.ui.dialogs import ask

if TYPE_CHECKING:
    from kcpp.launcher.ui.window import Window

_CONFIG_TYPES = (("Saved settings", "*.kcpps *.kcppt"), ("All files", "*"))


class SharingPage(ctk.CTkFrame):
    def __init__(self, master: Any, setup: Setup, load: Callable[[str], None], tell: Callable[[str], None]) -> None:
        super().__init__(master, fg_color="transparent")
        self._setup, self._load, self._tell = setup, load, tell
        Label(self, "Save and load", 22, weight="bold").pack(fill="x")
        hint = "Settings are remembered by themselves. A .kcpps file takes them to another computer, or to KoboldCpp."
        Label(self, hint, 13, wraps=True, text_color=theme.MUTED).pack(fill="x", pady=(4, 16))
        buttons = frame(self)
        buttons.pack(fill="x")
        for text, action in (
            ("Save to a file…", self.save),
            ("Load a file…", self._ask),
            ("Reset this model's settings", self._reset),
        ):
            Button(buttons, text, action, width=130).pack(side="left", padx=(0, 8))
        Label(self, "The same as a command line", 12, weight="bold", text_color=theme.MUTED).pack(
            fill="x", pady=(24, 6)
        )
        self._command = Output(self, 130)
        self._command.pack(fill="x")
        Button(self, "Copy", lambda: copy(self, command_line(setup.values))).pack(anchor="w", pady=10)

    def refresh(self) -> None:
        self._command.show(command_line(self._setup.values))

    def save(self) -> None:
        if path := ask(
            filedialog.asksaveasfilename, self, "Save the settings", filetypes=_CONFIG_TYPES, defaultextension=".kcpps"
        ):
            self._tell(f"Saved {self._setup.save(path)}")

    def _ask(self) -> None:
        if path := ask(filedialog.askopenfilename, self, "Load settings", filetypes=_CONFIG_TYPES):
            self._load(path)

    def _reset(self) -> None:
        self._setup.reset()
        self.refresh()
        self._tell("This model's settings are back to their defaults.")


class AppearancePage(ctk.CTkFrame):
    def __init__(self, master: Any, window: "Window") -> None:
        super().__init__(master, fg_color="transparent")
        remembered = window.remembered
        scales = {f"{scale}%" if scale else "System": scale for scale in SCALES}

        def set_appearance(name: str) -> None:
            remembered.appearance = name.lower()
            window.apply_appearance()

        def set_scale(name: str) -> None:
            remembered.scale = scales[name]
            window.apply_scale()

        Label(self, "Appearance", 22, weight="bold").grid(row=0, columnspan=2, sticky="w")
        hint = Label(self, "For this window. The chat in the browser has its own.", 13, text_color=theme.MUTED)
        hint.grid(row=1, columnspan=2, sticky="w", pady=(4, 16))
        Label(self, "Colours").grid(row=2, sticky="w")
        Select(self, list(map(str.capitalize, APPEARANCES)), remembered.appearance.capitalize(), set_appearance).grid(
            row=2, column=1
        )
        Label(self, "Size").grid(row=3, sticky="w")
        Select(self, list(scales), list(scales)[SCALES.index(remembered.scale)], set_scale).grid(
            row=3, column=1, pady=6
        )
