"""After Launch: progress, then the address and how it runs, or why it failed. The log is below."""

from collections.abc import Callable
from functools import partial
from typing import Any

import customtkinter as ctk

from kcpp.cli.wording import size
from kcpp.launcher.form import Setting, named_in
from kcpp.launcher.server_process import Phase, Status
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.controls import Button, Label, Output, card, copy, focus, frame, meter

_HINTS = {
    Phase.STARTING: "A download that you cancel goes on from there the next time.",
    Phase.READY: "Keep this window open while you chat. Closing it stops the model.",
    Phase.STOPPING: "Saving what the model has read, so that your chats go on quickly next time.",
    Phase.STOPPED: "Your chats are kept. Launch starts the model again.",
    Phase.FAILED: "Nothing is running. Change the model or a setting, and launch again.",
}
_MOST_SHORTCUTS = 2


class StatusPage(ctk.CTkFrame):
    def __init__(
        self,
        master: Any,
        open_browser: Callable[[], None],
        go_to_models: Callable[[], None],
        go_to: Callable[[Setting], None],
    ) -> None:
        super().__init__(master, fg_color="transparent")
        self._go_to_models, self._go_to = go_to_models, go_to
        self._shown = Status(Phase.STOPPED)
        self.grid_columnconfigure(0, weight=1)
        self.grid_rowconfigure(4, weight=1)
        self._title = Label(self, "Nothing is running", 22, wraps=True, weight="bold")
        self._title.grid(row=0, sticky="ew")
        self._hint = Label(self, "Choose a model, and press Launch.", 13, wraps=True, text_color=theme.MUTED)
        self._hint.grid(row=1, sticky="ew", pady=(4, 16))
        self._panels = {
            Phase.STARTING: self._progress(),
            Phase.READY: self._running(open_browser),
            Phase.FAILED: self._failure(),
        }
        Label(self, "Log", 12, weight="bold", text_color=theme.MUTED).grid(row=3, sticky="w", pady=(0, 6))
        self.log = Output(self)
        self.log.grid(row=4, sticky="nsew")

    def _progress(self) -> Any:
        panel = card(self)
        self._activity, self._bar = Label(panel), meter(panel)
        self._activity.pack(fill="x", padx=16, pady=(16, 10))
        self._bar.pack(fill="x", padx=16, pady=(0, 20))
        return panel

    def _running(self, open_browser: Callable[[], None]) -> Any:
        panel = card(self)
        top, figures = frame(panel), frame(panel)
        top.pack(fill="x", padx=16, pady=16)
        self._open = Button(top, "Open browser", open_browser, main=True, width=150)
        self._open.pack(side="left")
        self._address = Label(top, font=theme.mono(14))
        self._address.pack(side="left", padx=16)
        Button(top, "Copy address", lambda: copy(self, self._shown.url), width=120).pack(side="right")
        figures.pack(fill="x", padx=16, pady=(0, 16))
        self._figures = []
        for column, name in enumerate(("Writing", "Reading", "Memory in use")):
            figures.grid_columnconfigure(column, weight=1, uniform="figures")
            Label(figures, name, 12, text_color=theme.MUTED).grid(row=0, column=column, sticky="w")
            self._figures.append(Label(figures, "", 16))
            self._figures[-1].grid(row=1, column=column, sticky="w")
        return panel

    def _failure(self) -> Any:
        panel = frame(self, theme.DANGER_WASH, corner_radius=10)
        self._reason = Label(panel, wraps=True, text_color=theme.DANGER)
        self._reason.pack(fill="x", padx=16, pady=(14, 12))
        self._next_steps = frame(panel)
        return panel

    def enter(self) -> None:
        if self._shown.phase is Phase.READY:
            focus(self._open)

    def show(self, name: str, status: Status) -> None:
        before, self._shown = self._shown, status
        titles = {
            Phase.STARTING: f"Starting {name}",
            Phase.READY: f"{name} is ready",
            Phase.STOPPING: "Stopping…",
            Phase.STOPPED: "Stopped",
            Phase.FAILED: f"{name} {'has stopped' if status.url else 'did not start'}",
        }
        self._title.show(titles[status.phase])
        is_fetching = status.activity == "Downloading"
        self._hint.show(
            _HINTS[status.phase] if status.phase is not Phase.STARTING or is_fetching else "This can take a minute."
        )
        if status.phase is not before.phase:
            for panel in self._panels.values():
                panel.grid_forget()
            if status.phase in self._panels:
                self._panels[status.phase].grid(row=2, sticky="ew", pady=(0, 16))
            if status.phase is Phase.FAILED:
                self._explain(status.failure)
        self._activity.show(f"{status.activity}: {status.amount}" if status.activity else "Preparing…")
        self._bar.set(status.fraction or 0)
        self._address.show(status.url)
        speeds = (f"{speed} tokens/s" if speed else "–" for speed in (status.writing_speed, status.reading_speed))
        for label, text in zip(self._figures, (*speeds, size(status.memory)), strict=True):
            label.show(text)

    def _explain(self, failure: str) -> None:
        self._reason.show(failure[:600])
        self._next_steps.destroy()
        self._next_steps = frame(self._reason.master)
        self._next_steps.pack(fill="x", padx=16, pady=(0, 14))
        Button(self._next_steps, "Choose another model", self._go_to_models).pack(side="left")
        for setting in named_in(failure)[:_MOST_SHORTCUTS]:
            Button(self._next_steps, f"{setting.title}…", partial(self._go_to, setting)).pack(side="left", padx=(8, 0))
