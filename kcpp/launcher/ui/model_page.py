"""The first screen: the models to choose from, and beside them the chosen one."""

from collections.abc import Callable
from tkinter import filedialog
from typing import Any

import customtkinter as ctk

from kcpp._errors import ModelError
from kcpp.launcher.catalogue import Room
from kcpp.launcher.estimate import room
from kcpp.launcher.finding import find_models
from kcpp.launcher.setup import Setup
from kcpp.launcher.shelf import Choice, choice_of, shelf, size_label, source_from
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.background import Background
from kcpp.launcher.ui.controls import Button, Entry, Label, focus, frame, on_keys
from kcpp.launcher.ui.dialogs import ask
from kcpp.launcher.ui.list_box import ListBox, Row
from kcpp.launcher.ui.model_card import ModelCard
from kcpp.models import fetch_preferences

_FILE_TYPES = (("Models and saved settings", "*.gguf *.GGUF *.bin *.kcpps *.kcppt"), ("All files", "*"))


class ModelPage(ctk.CTkFrame):
    def __init__(
        self,
        master: Any,
        setup: Setup,
        on_choice: Callable[[], None],
        open_file: Callable[[str], None],
        launch: Callable[[], None],
    ) -> None:
        super().__init__(master, fg_color="transparent")
        self._setup, self._on_choice, self._open_file = setup, on_choice, open_file
        self._choices: dict[str, Choice] = {}
        self._room: Room | None = None
        self._finder = Background(self)
        self.grid_columnconfigure(0, weight=1)
        self.grid_rowconfigure(2, weight=1)
        Label(self, "Choose a model", 22, weight="bold").grid(row=0, column=0, columnspan=2, sticky="w")
        self._hint = Label(self, "Looking for models on this computer…", 13, wraps=True, text_color=theme.MUTED)
        self._hint.grid(row=1, column=0, columnspan=2, sticky="ew", pady=(4, 8))
        self._list = ListBox(self, theme.PAGE, 50, self._choose)
        self._list.grid(row=2, column=0, sticky="nsew", padx=(0, 16))
        on_keys(self._list, "Return KP_Enter", launch)
        self._card = ModelCard(self, setup)
        self._card.grid(row=2, column=1, sticky="nsew", pady=(8, 0))

        others = frame(self)
        others.grid(row=3, column=0, columnspan=2, sticky="ew", pady=(14, 0))
        self._typed = Entry(others, "Or paste a Hugging Face name or a web address")
        self._typed.pack(side="left", fill="x", expand=True)
        self._typed.on_keys("Return KP_Enter", self._use_typed)
        Button(others, "Use", self._use_typed, width=60).pack(side="left", padx=8)
        Button(others, "Open a file…", self.ask_for_file, width=120).pack(side="left")

    @property
    def choice(self) -> Choice:
        return self._choices.get(self._setup.source) or choice_of(self._setup.source, "Chosen")

    def enter(self) -> None:
        focus(self._list)

    def set_running(self, is_running: bool) -> None:
        self._card.set_running(is_running)

    def commit(self) -> None:
        """Someone who pasted a name and went straight to Launch means that model."""
        if self._typed.get().strip():
            self._setup.choose(source_from(self._typed.get()))
            self._typed.set_text("")
            self.refresh()

    def look_for_models(self) -> None:
        recent, folder, known = (
            list(self._setup.remembered.recent),
            self._setup.values.get("downloaddir", ""),
            self._room,
        )

        def look() -> tuple[Room, list[Choice]]:
            free = known or room()  # once, since a running model takes up what another would get
            with fetch_preferences(folder):
                return free, shelf(recent, find_models(), free)

        self._finder.run(look, self._found, lambda problem: self._hint.show(problem, theme.DANGER))

    def refresh(self) -> None:
        source = self._setup.source
        if source and self._room and source not in self._choices:
            self._choices = {source: self.choice, **self._choices}
        rows = [
            Row(each.source, each.name, each.section, each.detail, size_label(each), each.verdict)
            for each in self._choices.values()
        ]
        self._list.show(rows, source)
        if source:
            self._card.show(self.choice, self._room)
        self._on_choice()

    def ask_for_file(self) -> None:
        if path := ask(filedialog.askopenfilename, self, "Open a model", filetypes=_FILE_TYPES):
            self._open_file(path)

    def _found(self, found: tuple[Room, list[Choice]]) -> None:
        self._room, choices = found
        self._choices = {each.source: each for each in choices}
        if not self._setup.source:
            self._setup.choose(choices[0].source)
        self._hint.show(
            "It runs on this computer, and what you write stays here. Larger models know more, and are slower.",
            theme.MUTED,
        )
        self.refresh()

    def _choose(self, source: str) -> None:
        self._setup.choose(source)
        self._typed.set_text("")
        self.refresh()

    def _use_typed(self) -> None:
        try:
            source = source_from(self._typed.get())
        except ModelError:
            self._typed.focus_set()
            raise
        self._typed.set_text("")
        self._open_file(source)
        self.enter()
