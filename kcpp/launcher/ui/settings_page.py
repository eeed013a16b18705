"""A tab of settings, or the results of a search."""

import tkinter
from collections.abc import Sequence
from tkinter import filedialog
from typing import Any

import customtkinter as ctk

from kcpp.cli.flags import UsageError
from kcpp.launcher.form import Setting
from kcpp.launcher.setup import Setup
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.controls import Button, Entry, Label, Select, Switch, frame
from kcpp.launcher.ui.dialogs import ask

_UNSET = "Default"


class SettingRow(ctk.CTkFrame):
    def __init__(self, master: Any, setting: Setting, setup: Setup) -> None:
        super().__init__(master, fg_color=theme.PAGE, corner_radius=0)
        self.setting, self._setup, self._source = setting, setup, setup.source
        self._entry: Entry | None = None
        self.grid_columnconfigure(0, weight=1)
        Label(self, setting.title, wraps=True).grid(row=0, column=0, sticky="sew", pady=(9, 1))
        self._usual_help = f"{setting.help}  (--{setting.key})"
        self._help = Label(self, self._usual_help, 12, wraps=True, text_color=theme.MUTED)
        self._help.grid(row=1, column=0, sticky="new", pady=(0, 9))
        self.control = self._make_control(setup.values.get(setting.key))
        self.control.grid(row=0, column=1, rowspan=2, sticky="e", padx=(16, 6))
        frame(self, theme.LINE, height=2).grid(row=2, column=0, columnspan=2, sticky="ew", padx=(0, 6))

    def commit(self) -> bool:
        """Whether what was typed is valid."""
        if self._entry is None or self._setup.source != self._source:
            return True
        is_unchanged = self._entry.get() == self.setting.text_of(self._setup.values.get(self.setting.key))
        return self._set(self.setting.value_of(self._entry.get()), is_unchanged)

    def _set(self, value: Any, is_unchanged: bool = False) -> bool:
        try:
            if not is_unchanged:
                self._setup.set(self.setting.key, value)
        except UsageError as error:
            self._help.show(f"Not used: {str(error).partition(': ')[2]}. {self.setting.help}", theme.DANGER)
            return False
        self._help.show(self._usual_help, theme.MUTED)
        return True

    def _make_control(self, value: Any) -> Any:
        setting = self.setting
        if setting.control == "switch":
            return Switch(self, bool(value), self._set)
        if setting.control == "choice":
            choices = [choice or _UNSET for choice in setting.choices]
            return Select(
                self,
                choices,
                value or setting.default or _UNSET,
                lambda name: self._set(None if name == _UNSET else name),
            )
        holder, is_short = frame(self), setting.declared.flag.metavar in ("N", "X", "MIB", "MB", "SECONDS")
        self._entry = Entry(
            holder,
            setting.placeholder,
            width=150 if is_short or setting.control in ("file", "folder") else 240,
            show="•" * (setting.control == "secret"),
        )
        self._entry.pack(side="left", padx=(0, 4))
        self._entry.set_text(setting.text_of(value))
        self._entry.bind("<FocusOut>", lambda _event: self.commit())
        self._entry.on_keys("Return KP_Enter", self.commit)
        if setting.control in ("file", "folder"):
            Button(holder, "Browse…", self._browse, width=86).pack(side="left", padx=(0, 4))
        return holder

    def _browse(self) -> None:
        assert self._entry is not None
        dialog = filedialog.askdirectory if self.setting.control == "folder" else filedialog.askopenfilename
        if path := ask(dialog, self, self.setting.title):
            before = self._entry.get().strip() if self.setting.declared.is_list else ""
            self._entry.set_text(f"{before}; {path}" if before else path)
            self.commit()


class SettingsPage(ctk.CTkFrame):
    def __init__(self, master: Any, setup: Setup) -> None:
        super().__init__(master, fg_color="transparent")
        self._setup = setup
        self._rows: list[SettingRow] = []
        self._to_add: list[Setting] = []
        self._timer = ""
        self._title = Label(self, "", 22, weight="bold")
        self._title.pack(fill="x")
        self._hint = Label(self, "", 13, wraps=True, text_color=theme.MUTED)
        self._hint.pack(fill="x", pady=(4, 8))
        self._scroller = ctk.CTkScrollableFrame(
            self, fg_color=theme.PAGE, corner_radius=0, scrollbar_button_color=theme.LINE
        )
        self._scroller.pack(fill="both", expand=True)
        self._viewport: tkinter.Canvas = self._scroller._parent_canvas
        self._sheet = frame(self._scroller, theme.PAGE)
        self.winfo_toplevel().bind("<FocusIn>", self._reveal, "+")

    def show(self, title: str, hint: str, settings: Sequence[Setting]) -> None:
        self.clear()
        self._title.show(title)
        self._hint.show(hint)
        self._to_add = list(settings)
        self._add_a_row()

    def clear(self) -> None:
        if invalid := self._invalid():
            self._setup.notes.append(f"“{invalid}” keeps its value, since what was typed is not valid.")
        if self._timer:
            self.after_cancel(self._timer)
        self._rows, self._to_add, self._timer = [], [], ""
        self._sheet.destroy()
        self._sheet = frame(self._scroller, theme.PAGE)
        self._sheet.pack(fill="x")
        self._viewport.yview_moveto(0)

    def commit(self) -> None:
        if invalid := self._invalid():
            raise UsageError(f"Correct or empty the setting “{invalid}” first.")

    def _invalid(self) -> str:
        """Takes in what has been typed, and gives the title of a setting that refused it."""
        titles = [row.setting.title for row in self._rows if not row.commit()]
        return titles[0] if titles else ""

    def enter(self) -> None:
        self.update_idletasks()  # only what is on the screen can take the focus
        if self._rows and (first := self._rows[0].tk_focusNext()):
            tkinter.Misc.focus_set(first)

    def _add_a_row(self) -> None:
        """One at a time, so that keys and clicks are answered meanwhile."""
        if self._to_add:
            self._rows.append(SettingRow(self._sheet, self._to_add.pop(0), self._setup))
            self._rows[-1].pack(fill="x")
            self._timer = self.after(1, self._add_a_row)

    def _reveal(self, event: Any) -> None:
        for row in self._rows:
            if str(event.widget).startswith(f"{row}."):
                top, shown, whole = row.winfo_y(), self._viewport.winfo_height(), self._sheet.winfo_height()
                first = min(max(self._viewport.canvasy(0), top + row.winfo_height() - shown), top)
                self._viewport.yview_moveto(first / whole)
