"""The chosen model: what it is, the context slider, and the memory that it will need."""

from collections.abc import Sequence
from typing import Any

import customtkinter as ctk

from kcpp._paths import is_remote
from kcpp.cli.wording import size
from kcpp.launcher.catalogue import USUAL_CONTEXT, Room
from kcpp.launcher.estimate import Forecast, Need, bearing_on_memory, forecast
from kcpp.launcher.facts import Facts, facts_of
from kcpp.launcher.setup import Setup
from kcpp.launcher.shelf import Choice
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.background import Background
from kcpp.launcher.ui.controls import Label, Slider, frame, meter
from kcpp.models import fetch_preferences

_LONGEST_UNKNOWN_CONTEXT = 131072
_STOPS = sorted({1024, *(factor << power for factor in (2, 3) for power in range(10, 23))})
_WORDS_A_TOKEN = 0.75


class ModelCard(ctk.CTkFrame):
    def __init__(self, master: Any, setup: Setup) -> None:
        super().__init__(
            master, width=300, fg_color=theme.RAISED, corner_radius=10, border_width=1, border_color=theme.LINE
        )
        self.pack_propagate(False)
        self._setup, self._reader, self._estimator = setup, Background(self), Background(self)
        self._choice = Choice("", "")
        self._facts: Facts | None = None
        self._forecast: Forecast | None = None
        self._room: Room | None = None
        self._asked: object = None
        self._is_running = self._is_skewed = False
        self._bars: list[tuple[Any, Label, Any]] = []

        self._heading = Label(self, "", 16, wraps=True, weight="bold")
        self._heading.pack(fill="x", padx=16, pady=(14, 2))
        self._about = Label(self, "", 13, wraps=True, text_color=theme.MUTED)
        self._about.pack(fill="x", padx=16)
        self._context = Label(self, "Context", 13, weight="bold")
        self._context.pack(fill="x", padx=16, pady=(14, 0))
        self._slider = Slider(self, self._set_context)
        self._slider.pack(fill="x", padx=10)
        self._meaning = Label(self, "", 12, wraps=True, text_color=theme.MUTED)
        self._meaning.pack(fill="x", padx=16, pady=(0, 6))
        self._memory = frame(self)
        self._memory.pack(fill="x", padx=16)
        self._remark = Label(self, "", 12, wraps=True, text_color=theme.MUTED)
        self._remark.pack(fill="x", padx=16, pady=(8, 0))

    def show(self, choice: Choice, room: Room | None) -> None:
        self._heading.show(choice.name)
        if choice.source == self._choice.source and self._facts:
            self._estimate()
            return
        self._choice, self._facts, self._forecast, self._asked = choice, None, None, None
        self._room = room
        self._about.show("Reading…")
        self._show_needs(())
        self._remark.show("")
        self._show_context()
        folder = self._setup.values.get("downloaddir", "")

        def read() -> Facts | None:
            with fetch_preferences(folder):
                return facts_of(choice.source)

        self._reader.run(read, self._read, self._unreadable)

    def set_running(self, is_running: bool) -> None:
        """A running model holds memory that the next would get, so an estimate made meanwhile is made again."""
        self._is_running = is_running
        if self._is_skewed and not is_running:
            self._asked = None
            self._estimate()

    def _unreadable(self, problem: str) -> None:
        self._about.show("This cannot be launched as it is.")
        self._remark.show(problem, theme.DANGER)

    def _read(self, facts: Facts | None) -> None:
        self._facts, entry = facts, self._choice.entry
        if facts:
            trained = f"\nTrained on a context of {facts.trained_context:,} tokens" if facts.trained_context else ""
            self._about.show(" · ".join(filter(None, [size(facts.size), facts.quantization])) + trained)
            self._estimate()
            return
        step = "download" if is_remote(self._choice.source) else "conversion"
        self._about.show(
            f"{size(entry.size)} · {entry.quantization}\n{entry.summary}" if entry else self._choice.detail
        )
        self._show_rough_need()
        self._remark.show(
            f"Launch starts the {step}, which is needed only once. The exact figures show after it.", theme.MUTED
        )

    def _show_rough_need(self) -> None:
        if (entry := self._choice.entry) and (room := self._room):
            total = entry.need_at(self._setup.values.get("contextsize", USUAL_CONTEXT))
            self._show_needs([Need("RAM and GPU" if room.gpu else "RAM", total, room.ram + room.gpu)], "roughly ")

    def _set_context(self, tokens: int) -> None:
        self._setup.set("contextsize", tokens)
        if self._forecast:
            self._show_needs(self._forecast.at(tokens).needs)
        elif not self._facts:
            self._show_rough_need()
        self._estimate()

    def _estimate(self) -> None:
        self._show_context()
        facts, values = self._facts, self._setup.values
        if not facts or self._asked == (question := (facts, bearing_on_memory(values))):
            return
        self._asked, self._is_skewed = question, self._is_running
        self._remark.show("Working out the memory…", theme.MUTED)

        def work_out() -> Forecast:
            with fetch_preferences(values.get("downloaddir", "")):
                return forecast(facts, values)

        def answered(answer: Forecast | str) -> None:
            if self._asked != question:
                return
            if isinstance(answer, str):
                self._remark.show(answer, theme.DANGER)
                return
            self._forecast = answer
            self._show_needs(answer.needs)
            self._show_context()
            if self._is_skewed:
                self._remark.show("More memory will be free once the running model is stopped.", theme.MUTED)
                return
            self._remark.show(answer.problem or answer.runs_on, theme.DANGER if answer.problem else theme.MUTED)

        self._estimator.run(work_out, answered, answered)

    def _show_context(self) -> None:
        longest = (self._facts and self._facts.trained_context) or _LONGEST_UNKNOWN_CONTEXT
        automatic = self._forecast.context_size if self._forecast else min(longest, USUAL_CONTEXT)
        tokens = self._setup.values.get("contextsize", automatic)
        self._slider.show(sorted({*(stop for stop in _STOPS if stop < longest), longest, tokens}), tokens)
        self._context.show(f"Context: {tokens:,} tokens")
        self._meaning.show(f"It keeps about {float(f'{tokens * _WORDS_A_TOKEN:.2g}'):,.0f} words of a chat in mind.")

    def _show_needs(self, needs: Sequence[Need], hedge: str = "") -> None:
        while len(self._bars) > len(needs):
            self._bars.pop()[0].destroy()
        while len(self._bars) < len(needs):
            holder = frame(self._memory)
            holder.pack(fill="x", pady=(8, 0))
            label, bar = Label(holder, "", 13, wraps=True, weight="bold"), meter(holder)
            label.pack(fill="x")
            bar.pack(fill="x", pady=(6, 0))
            self._bars.append((holder, label, bar))
        if not needs:
            self._memory.configure(height=1)
        for need, (_, label, bar) in zip(needs, self._bars, strict=True):
            is_too_much = 0 < need.free < need.total and not self._is_running
            free = f" of {size(need.free)} free" if need.free else ""
            label.show(f"{need.place}: {hedge}{size(need.total)}{free}", theme.DANGER if is_too_much else theme.TEXT)
            bar.configure(progress_color=theme.DANGER if is_too_much else theme.ACCENT)
            bar.set(min(need.total / need.free, 1) if need.free else 0)
