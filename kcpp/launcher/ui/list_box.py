"""A list with headings that is one stop of the Tab key. It is drawn on a canvas, so hundreds of rows cost nothing."""

import tkinter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import customtkinter as ctk

from kcpp.launcher.ui import theme
from kcpp.launcher.ui.controls import on_keys, take_focus

_HEADING_HEIGHT = 32


@dataclass(frozen=True)
class Row:
    key: str
    title: str
    section: str = ""
    detail: str = ""
    aside: str = ""
    aside_detail: str = ""


class ListBox(ctk.CTkFrame):
    def __init__(self, master: Any, colour: theme.Colour, row_height: int, on_select: Callable[[str], object]) -> None:
        super().__init__(master, fg_color=colour, corner_radius=0)
        self._colour, self._row_height, self._on_select = colour, row_height, on_select
        self._rows: Sequence[Row] = ()
        self._tops: list[int] = []
        self._selected, self._has_focus = "", False
        self._sheet = tkinter.Canvas(self, width=1, height=1, highlightthickness=0, takefocus=0, yscrollincrement=1)
        self._bar = ctk.CTkScrollbar(
            self, command=self._sheet.yview, width=12, height=1, border_spacing=3, button_color=theme.LINE
        )
        self._sheet.configure(yscrollcommand=self._scrolled)
        self.grid_rowconfigure(0, weight=1)
        self.grid_columnconfigure(0, weight=1)
        self._sheet.grid(row=0, column=0, sticky="nsew")
        self._bar.grid(row=0, column=1, sticky="ns")
        self._sheet.bind("<Configure>", lambda _event: self._paint())
        self._sheet.bind("<Button-1>", self._clicked)
        for wheel in ("<MouseWheel>", "<Button-4>", "<Button-5>"):
            self._sheet.bind(wheel, lambda event: self._scroll(-1 if event.num == 4 or event.delta > 0 else 1))
        take_focus(self, self._show_focus)
        for keys, step in {"Down": 1, "Up": -1, "Next": 6, "Prior": -6, "End": 1 << 30, "Home": -(1 << 30)}.items():
            on_keys(self, keys, lambda step=step: self.step(step))  # type: ignore[misc]

    def show(self, rows: Sequence[Row], selected: str) -> None:
        self._rows = rows
        self.select(selected)

    def select(self, key: str) -> None:
        self._selected = key
        self._paint()
        if (index := self._index()) >= 0 and self._sheet.winfo_height() > 1:
            above = self._tops[index] - self._px(_HEADING_HEIGHT) - self._sheet.canvasy(0)
            below = self._tops[index] + self._px(self._row_height) - self._sheet.canvasy(self._sheet.winfo_height())
            self._sheet.yview_scroll(int(below if below > 0 else min(above, 0)), "units")

    def step(self, rows: int) -> None:
        if self._rows:
            self._pick(min(max(self._index() + rows, 0), len(self._rows) - 1))

    def _index(self) -> int:
        return next((index for index, row in enumerate(self._rows) if row.key == self._selected), -1)

    def _pick(self, index: int) -> None:
        if self._rows[index].key != self._selected:
            self.select(self._rows[index].key)
            self._on_select(self._selected)

    def _clicked(self, event: Any) -> None:
        for index, top in enumerate(self._tops):
            if 0 <= self._sheet.canvasy(event.y) - top < self._px(self._row_height):
                self._pick(index)
                return

    def _scroll(self, rows: int) -> None:
        self._sheet.yview_scroll(rows * self._px(self._row_height), "units")

    def _scrolled(self, first: Any, last: Any) -> None:
        self._bar.set(first, last)
        first, last = self._bar.get()  # drawing it runs the layout, which may have called this again
        colour = theme.LINE if last - first < 1 else self._colour
        if colour != self._bar.cget("button_color"):
            self._bar.configure(button_color=colour)

    def _show_focus(self, has_it: bool) -> None:
        self._has_focus = has_it
        self._paint()

    def _set_appearance_mode(self, mode: str) -> None:
        super()._set_appearance_mode(mode)
        self._paint()

    def _px(self, length: float) -> int:
        return round(float(self._apply_widget_scaling(length)))

    def _paint(self) -> None:
        self._sheet.delete("all")
        self._tops, top, section = [], 0, ""
        for index, row in enumerate(self._rows):
            if row.section != section:
                section, top = row.section, top + self._px(_HEADING_HEIGHT)
                self._write(section, self._px(12), top - self._px(13), theme.font(12, "bold"), theme.MUTED)
            self._tops.append(top)
            if row.key == self._selected or (index == 0 and self._has_focus and self._index() < 0):
                self._highlight(top, row.key == self._selected)
            self._paint_row(row, top)
            top += self._px(self._row_height)
        region = (0, 0, 0, max(top, self._sheet.winfo_height()))
        self._sheet.configure(scrollregion=region, background=self._apply_appearance_mode(self._colour))

    def _highlight(self, top: int, is_filled: bool) -> None:
        inset, radius = self._px(2), self._px(8)
        left, right, bottom = inset, self._sheet.winfo_width() - inset, top + self._px(self._row_height) - inset
        top += inset // 2
        corners = [
            *((left + radius, top), (right - radius, top), (right, top), (right, top + radius)),
            *((right, bottom - radius), (right, bottom), (right - radius, bottom), (left + radius, bottom)),
            *((left, bottom), (left, bottom - radius), (left, top + radius), (left, top)),
        ]
        self._sheet.create_polygon(
            corners,
            smooth=True,
            width=inset,
            fill=self._apply_appearance_mode(theme.ACCENT_WASH) if is_filled else "",
            outline=self._apply_appearance_mode(theme.ACCENT) if self._has_focus else "",
        )

    def _paint_row(self, row: Row, top: int) -> None:
        left, right = self._px(12), self._sheet.winfo_width() - self._px(12)
        middle = top + self._px(self._row_height / 2)
        lines = [
            (row.title, row.aside, 14, theme.TEXT),
            *([(row.detail, row.aside_detail, 12, theme.MUTED)] * bool(row.detail)),
        ]
        for (text, aside, size, colour), y in zip(
            lines, (middle - self._px(9) * bool(row.detail), middle + self._px(9)), strict=False
        ):
            end = self._write(aside, right, y, theme.font(12), theme.MUTED, "e") - left if aside else right
            self._write(text, left, y, theme.font(size), colour, limit=end)

    def _write(
        self, text: str, x: int, y: int, font: Any, colour: theme.Colour, anchor: Any = "w", limit: int = 0
    ) -> int:
        """Shortens the text to end at `limit`, and returns where it starts."""
        options = {"font": self._apply_font_scaling(font), "fill": self._apply_appearance_mode(colour)}
        item = self._sheet.create_text(x, y, text=text, anchor=anchor, **options)
        while limit > x and (end := self._sheet.bbox(item)[2]) > limit and len(text) > 1:
            text = text[: min(len(text) - 1, len(text) * (limit - x) // (end - x))]
            self._sheet.itemconfigure(item, text=f"{text}…")
        return self._sheet.bbox(item)[0]
