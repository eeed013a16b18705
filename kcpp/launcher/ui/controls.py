"""customtkinter's controls in our colours, and with what they lack: a place in the Tab order, keys and a focus ring."""

import sys
import tkinter
from collections.abc import Callable, Sequence
from typing import Any

import customtkinter as ctk

from kcpp.launcher.ui import theme

HEIGHT = 34
_CONTROL = 0xC if sys.platform == "darwin" else 0x4  # in an event's state; there Command too


def focus(widget: tkinter.Misc) -> None:
    """customtkinter would pass it on to an inner part."""
    tkinter.Misc.focus_set(widget)


def on_keys(widget: tkinter.Misc, keys: str, action: Callable[[], object]) -> None:
    def handle(event: Any) -> str | None:
        if event.state & _CONTROL and "-" not in keys:
            return None  # the window's shortcut
        action()
        return "break"

    for key in keys.split():
        tkinter.Misc.bind(widget, f"<{key}>", handle, "+")


def take_focus(widget: Any, show_ring: Callable[[bool], object]) -> None:
    tkinter.Frame.configure(widget, takefocus=1)
    tkinter.Misc.bind(widget, "<FocusIn>", lambda _event: show_ring(True), "+")
    tkinter.Misc.bind(widget, "<FocusOut>", lambda _event: show_ring(False), "+")


def frame(master: Any, colour: theme.Colour | str = "transparent", **options: Any) -> Any:
    return ctk.CTkFrame(master, **{"fg_color": colour, "corner_radius": 0, "width": 1, "height": 1, **options})


def card(master: Any) -> Any:
    return frame(master, theme.RAISED, corner_radius=10, border_width=1, border_color=theme.LINE)


def meter(master: Any) -> Any:
    return ctk.CTkProgressBar(master, width=1, height=8, fg_color=theme.SUNKEN, progress_color=theme.ACCENT)


class Label(ctk.CTkLabel):
    """One that `wraps` must be stretched by its layout, and takes its width from that."""

    def __init__(self, master: Any, text: str = "", size: int = 14, wraps: bool = False, **options: Any) -> None:
        usual = {"font": theme.font(size, options.pop("weight", "normal")), "text_color": theme.TEXT, "height": 1}
        super().__init__(master, text=text, anchor="w", justify="left", **{"wraplength": 200 * wraps} | usual | options)
        if wraps:
            tkinter.Misc.bind(self, "<Configure>", self._wrap, "+")

    def _wrap(self, event: Any) -> None:
        if (width := int(self._reverse_widget_scaling(event.width)) - 4) > 40 and width != self.cget("wraplength"):
            self.configure(wraplength=width)

    def show(self, text: str, colour: theme.Colour | None = None) -> None:
        if text != self.cget("text"):
            self.configure(text=text)
        if colour and colour != self.cget("text_color"):
            self.configure(text_color=colour)


class Button(ctk.CTkButton):
    def __init__(
        self, master: Any, text: str, command: Callable[[], object], main: bool = False, width: int = 90
    ) -> None:
        font = theme.font(14, "bold" if main else "normal")
        super().__init__(master, width, HEIGHT + 4 * main, 8, 2, text=text, command=command, font=font)
        self._is_main, self._has_focus = main, False
        self._restyle()
        take_focus(self, self._show_focus)
        on_keys(self, "space Return KP_Enter", self.invoke)

    def set_main(self, is_main: bool) -> None:
        self._is_main = is_main
        self._restyle()

    def _show_focus(self, has_it: bool) -> None:
        self._has_focus = has_it
        self._restyle()

    def _restyle(self) -> None:
        edge, ring = (theme.ACCENT, theme.TEXT) if self._is_main else (theme.LINE, theme.ACCENT)
        self.configure(
            fg_color=theme.ACCENT if self._is_main else theme.RAISED,
            hover_color=theme.ACCENT_HOVER if self._is_main else theme.SUNKEN,
            text_color=theme.ON_ACCENT if self._is_main else theme.TEXT,
            border_color=ring if self._has_focus else edge,
        )


class Entry(ctk.CTkEntry):
    def __init__(self, master: Any, placeholder: str = "", **options: Any) -> None:
        super().__init__(
            master,
            height=HEIGHT,
            corner_radius=8,
            border_width=1,
            font=theme.font(13),
            fg_color=theme.RAISED,
            border_color=theme.LINE_STRONG,
            text_color=theme.TEXT,
            placeholder_text=placeholder or None,
            placeholder_text_color=theme.MUTED,
            **options,
        )
        self.bind("<FocusIn>", lambda _event: self.configure(border_color=theme.ACCENT, border_width=2))
        self.bind("<FocusOut>", lambda _event: self.configure(border_color=theme.LINE_STRONG, border_width=1))
        on_keys(self._entry, "Control-a", lambda: self.select_range(0, "end"))

    def on_keys(self, keys: str, action: Callable[[], object]) -> None:
        on_keys(self._entry, keys, action)

    def set_text(self, text: str) -> None:
        if text != self.get():
            self.delete(0, "end")
            if text:
                self.insert(0, text)


class Ring(ctk.CTkFrame):
    """Holds the focus for a control that has no border to show it with."""

    def __init__(self, master: Any) -> None:
        super().__init__(master, fg_color="transparent", corner_radius=8, border_width=0, border_color=theme.ACCENT)
        take_focus(self, lambda has_it: self.configure(border_width=2 * has_it))


class Switch(Ring):
    def __init__(self, master: Any, is_on: bool, on_change: Callable[[bool], object]) -> None:
        super().__init__(master)
        switch: Any = ctk.CTkSwitch(
            self,
            text="",
            width=40,
            switch_width=40,
            switch_height=20,
            fg_color=theme.SUNKEN,
            progress_color=theme.ACCENT,
            button_color=(theme.MUTED[0], theme.TEXT[1]),
            button_hover_color=theme.TEXT,
            command=lambda: on_change(bool(switch.get())),
        )
        if is_on:
            switch.select()
        switch.pack(padx=(8, 3), pady=5)
        on_keys(self, "space Return", switch.toggle)


class Select(Ring):
    def __init__(self, master: Any, values: Sequence[str], value: str, on_change: Callable[[str], object]) -> None:
        super().__init__(master)
        menu = ctk.CTkOptionMenu(
            self,
            values=list(values),
            command=on_change,
            width=150,
            height=HEIGHT - 4,
            font=theme.font(13),
            dropdown_font=theme.font(13),
            fg_color=theme.SUNKEN,
            button_color=theme.SUNKEN,
            button_hover_color=theme.LINE,
            text_color=theme.TEXT,
            dropdown_fg_color=theme.RAISED,
            dropdown_hover_color=theme.ACCENT_WASH,
            dropdown_text_color=theme.TEXT,
        )
        menu.set(value)
        menu.pack(padx=4, pady=4)

        def step(by: int) -> None:
            menu.set(values[(values.index(menu.get()) + by) % len(values)])
            on_change(menu.get())

        on_keys(self, "Down Right space", lambda: step(1))
        on_keys(self, "Up Left", lambda: step(-1))


class Slider(Ring):
    """Over a list of numbers."""

    def __init__(self, master: Any, on_change: Callable[[int], object]) -> None:
        super().__init__(master)
        self._stops: Sequence[int] = (0, 1)
        self._index, self._on_change = 0, on_change
        self._slider = ctk.CTkSlider(
            self,
            width=1,
            command=lambda share: self._move_to(round(share * (len(self._stops) - 1))),
            fg_color=theme.SUNKEN,
            progress_color=theme.ACCENT,
            button_color=theme.ACCENT,
            button_hover_color=theme.ACCENT_HOVER,
        )
        self._slider.pack(fill="x", padx=4, pady=6)
        on_keys(self, "Right Up", lambda: self._move_to(self._index + 1))
        on_keys(self, "Left Down", lambda: self._move_to(self._index - 1))
        on_keys(self, "Home", lambda: self._move_to(0))
        on_keys(self, "End", lambda: self._move_to(len(self._stops) - 1))

    def show(self, stops: Sequence[int], value: int) -> None:
        self._stops = stops
        self._index = min(range(len(stops)), key=lambda index: abs(stops[index] - value))
        self._slider.set(self._index / max(len(stops) - 1, 1))

    def _move_to(self, index: int) -> None:
        if index != self._index and 0 <= index < len(self._stops):
            self._on_change(self._stops[index])


class Output(ctk.CTkTextbox):
    """Text to read, select and copy."""

    def __init__(self, master: Any, height: int = 60) -> None:
        super().__init__(
            master,
            height=height,
            wrap="word",
            font=theme.mono(),
            corner_radius=10,
            border_width=1,
            border_color=theme.LINE,
            fg_color=theme.RAISED,
            text_color=theme.TEXT,
            scrollbar_button_color=theme.LINE,
            state="disabled",
            takefocus=1,
        )
        self.bind("<FocusIn>", lambda _event: self.configure(border_color=theme.ACCENT, border_width=2))
        self.bind("<FocusOut>", lambda _event: self.configure(border_color=theme.LINE, border_width=1))
        self.bind("<Configure>", lambda _event: self.see("end"))  # a panel above it may push the last lines out
        on_keys(self._textbox, "Shift-Tab", lambda: focus(self._textbox.tk_focusPrev()))
        on_keys(self._textbox, "Up", lambda: self.yview("scroll", -1, "units"))
        on_keys(self._textbox, "Down", lambda: self.yview("scroll", 1, "units"))

    def append(self, text: str, most_lines: int = 5000) -> None:
        follows = self.yview()[1] > 0.99
        self.configure(state="normal")
        self.insert("end", text)
        self.delete("1.0", f"end - {most_lines} lines")
        self.configure(state="disabled")
        if follows:
            self.see("end")

    def show(self, text: str) -> None:
        self.configure(state="normal")
        self.delete("1.0", "end")
        self.append(text)


def copy(widget: tkinter.Misc, text: str) -> None:
    widget.clipboard_clear()
    widget.clipboard_append(text)
