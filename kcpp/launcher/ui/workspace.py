"""What fills the window: the tabs at the side, the open page, and the bar with Launch."""

import contextlib
import sys
import time
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import customtkinter as ctk

import kcpp
from kcpp._errors import KcppError
from kcpp._program import open_browser, own_environment
from kcpp.cli.config_file import is_config
from kcpp.launcher import form
from kcpp.launcher.server_process import Phase, ServerProcess, Status
from kcpp.launcher.setup import Setup, read_settings
from kcpp.launcher.shelf import TO_DOWNLOAD
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.background import Background
from kcpp.launcher.ui.controls import Button, Entry, Label, focus, frame, on_keys
from kcpp.launcher.ui.list_box import ListBox, Row
from kcpp.launcher.ui.model_page import ModelPage
from kcpp.launcher.ui.other_pages import AppearancePage, SharingPage
from kcpp.launcher.ui.settings_page import SettingsPage
from kcpp.launcher.ui.status_page import StatusPage

if TYPE_CHECKING:
    from kcpp.launcher.ui.window import Window

MODEL, STATUS, SHARING, APPEARANCE, SEARCH = "Model", "Status", "Save and load", "Appearance", ""
_POLL_MILLISECONDS = 100
_DOUBLE_CLICK_SECONDS = 0.5
_NOTE_MILLISECONDS = 10_000
_MOST_LOG_LINES_A_POLL = 500


class Workspace(ctk.CTkFrame):
    """An error that a handler raises ends up in `tell`."""

    def __init__(self, window: "Window", given: Mapping[str, Any], notes: Sequence[str]) -> None:
        super().__init__(window, fg_color=theme.PAGE, corner_radius=0)
        self._window, self._setup, self._tabs = window, Setup(window.remembered), form.tabs()
        self._environment = own_environment()  # before any estimate has changed it
        self._server: ServerProcess | None = None
        self._status = Status(Phase.STOPPED)
        self._launched, self._tab, self._query = ("", ""), MODEL, ""
        self._pressed_at, self._loader = 0.0, Background(self)
        self._setup.start_with(given)
        self._setup.notes[:0] = notes
        self._lay_out()
        self._bind_shortcuts()
        self.pack(fill="both", expand=True)
        self._models.look_for_models()
        self.open(MODEL)
        self._models.enter()
        if given.get("launch") and self._setup.source:
            self.after(1, self.launch)

    def _lay_out(self) -> None:
        self.grid_columnconfigure(1, weight=1)
        self.grid_rowconfigure(0, weight=1)
        side = frame(self, theme.SIDE, width=190)
        side.grid(row=0, column=0, rowspan=2, sticky="ns")
        side.pack_propagate(False)
        brand = frame(side)
        brand.pack(fill="x", padx=22, pady=(20, 10))
        Label(brand, "kcpp", 22, weight="bold", text_color=theme.ACCENT).pack(side="left")
        Label(brand, kcpp.__version__, 12, text_color=theme.MUTED).pack(side="left", padx=8, pady=(6, 0))
        self._search = Entry(side, "Search settings")
        self._search.pack(fill="x", padx=12, pady=(0, 10))
        self._search.bind("<KeyRelease>", lambda _event: self._searched())
        self._side_list = ListBox(side, theme.SIDE, 31, self.open)
        self._side_list.pack(fill="both", expand=True, padx=(10, 0), pady=(0, 8))
        rows = [Row(title, title, "Settings") for title in (*self._tabs, SHARING, APPEARANCE)]
        self._side_list.show([Row(MODEL, MODEL), Row(STATUS, STATUS), *rows], MODEL)

        self._models = ModelPage(self, self._setup, self._show_bar, self._open_file, self.launch)
        self._running = StatusPage(self, self._open_browser, lambda: self._go_to(MODEL), self._go_to_setting)
        self._settings = SettingsPage(self, self._setup)
        self._sharing = SharingPage(self, self._setup, self._load, self.tell)
        self._pages: dict[str, Any] = {MODEL: self._models, STATUS: self._running, SHARING: self._sharing}
        self._pages[APPEARANCE] = AppearancePage(self, self._window)
        self._page: Any = self._models

        bar = frame(self)
        bar.grid(row=1, column=1, sticky="ew")
        bar.grid_columnconfigure(0, weight=1)
        frame(bar, theme.LINE, height=2).grid(row=0, columnspan=2, sticky="ew")
        self._message = Label(bar, "", 13, wraps=True)
        self._message.grid(row=1, column=0, sticky="ew", padx=(24, 16), pady=8)
        self._main = Button(bar, "Launch", self._press_main, main=True, width=190)
        self._main.grid(row=1, column=1, padx=(0, 24), pady=12)

    def _bind_shortcuts(self) -> None:
        modifier = "Command" if sys.platform == "darwin" else "Control"
        shortcuts = {"Return": self.launch, "f": self._search.focus_set, "o": self._models.ask_for_file}
        for key, action in (shortcuts | {"s": self._save, "q": self._window.quit}).items():
            on_keys(self._window, f"{modifier}-{key}", action)
        on_keys(self._window, "Control-Next", lambda: self._side_list.step(1))
        on_keys(self._window, "Control-Prior", lambda: self._side_list.step(-1))
        self._search.on_keys("Return Down", self._settings.enter)
        self._search.on_keys("Escape", lambda: self._go_to(MODEL))

    def tell(self, message: str, colour: theme.Colour = theme.TEXT) -> None:
        self._message.show(message[:400], colour)

    def open(self, tab: str) -> None:
        had_focus = str(self.tk.call("focus")).startswith(f"{self._page}.")
        self._settings.clear()
        self._page.grid_forget()
        self._tab, self._page = tab, self._pages.get(tab, self._settings)
        self._page.grid(row=0, column=1, sticky="nsew", padx=24, pady=(20, 14))
        self._side_list.select(tab)
        if had_focus:
            focus(self._side_list)
        if tab == SEARCH:
            found = form.search(self._query)
            self._settings.show("Search", f"{len(found) or 'No'} of the settings match “{self._query[:60]}”.", found)
        else:
            self._query = ""
            self._search.set_text("")
        if tab in self._tabs:
            is_shared = all(each.declared.is_lasting for each in self._tabs[tab])
            whose = "The same for every model" if is_shared else f"For {self._models.choice.name or 'the chosen model'}"
            self._settings.show(
                tab, f"{whose}. The defaults suit most people. Changes apply at the next launch.", self._tabs[tab]
            )
        elif tab in (MODEL, SHARING):
            self._page.refresh()
        self._show_bar()

    def launch(self) -> None:
        if not self._status.has_ended:
            self.open(STATUS)
            return
        self._settings.commit()
        self._models.commit()
        values = self._setup.values
        if not (self._setup.source or values.get("nomodel")):
            raise KcppError("Choose a model first.")
        if values.get("nomodel"):
            values.pop("model", None)
        self._server = ServerProcess(values, self._environment)
        self._launched = (self._setup.source, self._models.choice.name if "model" in values else "The server")
        self._running.log.show("")
        self._follow()
        self.open(STATUS)
        focus(self._running.log)
        self._setup.remember()

    def close(self) -> None:
        if self._server:
            self._server.stop()
        with contextlib.suppress(Exception):  # a value may be invalid, or the widgets gone
            self._settings.commit()
        try:
            self._setup.remember()
        except KcppError as error:
            print(f"kcpp: {error}", file=sys.stderr)
        if self._server:
            self._server.wait()

    def _go_to(self, tab: str) -> None:
        self.open(tab)
        self._page.enter()

    def _go_to_setting(self, setting: form.Setting) -> None:
        self._search.set_text(f"--{setting.key}")
        self._searched()
        self._settings.enter()

    def _searched(self) -> None:
        if (query := self._search.get().strip()) != self._query:
            self._query = query
            self.open(SEARCH if query else MODEL)

    def _save(self) -> None:
        self._settings.commit()
        self._sharing.save()

    def _open_file(self, source: str) -> None:
        if is_config(source):
            self._load(source)
            return
        self._settings.clear()
        self._setup.choose(source)
        self._go_to(MODEL)

    def _load(self, path: str) -> None:
        self.tell("Loading the settings…", theme.MUTED)
        self._loader.run(lambda: read_settings(path), self._loaded, lambda problem: self.tell(problem, theme.DANGER))

    def _loaded(self, read: tuple[dict[str, Any], list[str]]) -> None:
        self._settings.clear()
        self._setup.load(*read)
        self._setup.notes.insert(0, "The settings are loaded.")
        self._go_to(MODEL)

    def _press_main(self) -> None:
        # The button changes its meaning, so a double-click would launch and cancel.
        last, self._pressed_at = self._pressed_at, time.monotonic()
        if self._pressed_at - last < _DOUBLE_CLICK_SECONDS:
            return
        if self._server is None or self._status.has_ended:
            self.launch()
        elif self._status.phase is Phase.STOPPING:
            self._server.kill()
        else:
            self._server.stop()

    def _open_browser(self) -> None:
        url = self._status.url
        advice = f"No browser could be opened. Open one yourself, and go to {url}"
        Background(self).run(lambda: open_browser(url), lambda opened: None if opened else self.tell(advice), self.tell)

    def _follow(self) -> None:
        assert self._server
        before, status, log = self._status, self._server.status, self._server.log
        if not status.has_ended:
            self.after(_POLL_MILLISECONDS, self._follow)
        if lines := [
            log.get() for _ in range(log.qsize() if status.has_ended else min(log.qsize(), _MOST_LOG_LINES_A_POLL))
        ]:
            self._running.log.append("\n".join(lines) + "\n")
        if status == before:
            return
        self._status = status
        self._running.show(self._launched[1], status)
        if status.phase is not before.phase:
            self._models.set_running(not status.has_ended)
            self._show_bar()
            if status.phase is Phase.READY:
                self._became_ready()
            elif status.phase is Phase.FAILED:
                self.open(STATUS)

    def _became_ready(self) -> None:
        if self._setup.values.get("launch"):
            self._open_browser()
        if self._tab == STATUS:
            self._running.enter()
        if self._launched[0]:
            self._setup.remembered.used(self._launched[0])
        self._models.look_for_models()
        self._setup.remember()

    def _show_bar(self) -> None:
        choice, phase = self._models.choice, self._status.phase
        labels = {Phase.STARTING: "Cancel", Phase.READY: "Stop", Phase.STOPPING: "Stop at once"}
        label = labels.get(phase, "Download and launch" if choice.section == TO_DOWNLOAD else "Launch")
        self._main.configure(text=label)
        self._main.set_main(self._status.has_ended)
        self._window.title(f"kcpp: {self._launched[1]}" if phase is Phase.READY else "kcpp")
        if self._setup.notes:
            self.tell(" ".join(self._setup.notes))
            self.after(_NOTE_MILLISECONDS, self._setup.notes.clear)
        elif self._status.has_ended:
            self.tell(choice.name, theme.MUTED)
        else:
            other = f" Stop it to launch {choice.name}." if choice.source != self._launched[0] else ""
            self.tell(
                f"{self._launched[1]} is {'running' if phase is Phase.READY else phase.name.lower()}.{other}",
                theme.MUTED,
            )
