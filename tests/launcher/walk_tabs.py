"""Opens every tab at the window's least size, and prints what is clipped or cannot be reached by the Tab key.

python -m tests.launcher.walk_tabs SCALE APPEARANCE [FOLDER for screenshots]
"""

import sys
import tkinter
from pathlib import Path

import customtkinter as ctk
from PIL import ImageGrab

from kcpp.launcher.remembered import Remembered
from kcpp.launcher.server_process import Phase, Status
from kcpp.launcher.ui.window import Window
from kcpp.launcher.ui.workspace import STATUS, Workspace

CONTROLS = (ctk.CTkButton, ctk.CTkEntry, ctk.CTkSwitch, ctk.CTkOptionMenu, ctk.CTkSlider, ctk.CTkTextbox)
STATUSES = (
    Status(activity="Downloading", amount="1.2 GB of 5.7 GB", fraction=0.21),
    Status(Phase.READY, url="http://127.0.0.1:5001", reading_speed="1,204", writing_speed="48.1", memory=6 * 10**9),
    Status(
        Phase.FAILED, failure="It needs 9 GB, and 7 GB are free. --contextsize 4096 would fit, or --quantkv q8_0. " * 2
    ),
)


def shown_in(widget):
    for child in tkinter.Misc.winfo_children(widget):
        if child.winfo_viewable():
            yield child
            yield from shown_in(child)


def faults(window):
    stops, at = set(), window
    while (at := at.tk_focusNext()) not in stops:
        stops.add(at)
    for widget in shown_in(window):
        if type(widget) is tkinter.Label and widget.cget("text"):
            is_squeezed = (
                widget.winfo_reqwidth() > widget.winfo_width() or widget.winfo_reqheight() > widget.winfo_height()
            )
            right, holder = widget.winfo_rootx() + widget.winfo_width(), widget.master
            if is_squeezed or right > holder.winfo_rootx() + holder.winfo_width():
                yield f"clipped: {widget.cget('text')}"
        if isinstance(widget, CONTROLS) and stops.isdisjoint((widget, widget.master, *shown_in(widget))):
            yield f"unreachable: {widget}"


def main(scale, appearance, folder=None):
    Remembered(appearance=appearance, scale=int(scale)).save()
    window = Window()
    window.geometry(f"{window._min_width}x{window._min_height}")
    workspace = Workspace(window, {}, [])

    def look(name):
        while workspace._settings._to_add or not workspace._models._card._bars:
            window.update()
        window.update()
        print(name, *faults(window), sep="\n  ")
        if folder:
            ImageGrab.grab((0, 0, window.winfo_width(), window.winfo_height())).save(Path(folder, f"{name}.png"))

    for row in workspace._side_list._rows:
        workspace.open(row.key)
        look(row.key)
    workspace.open(STATUS)
    for status in STATUSES:
        workspace._running.show("A-model-with-a-long-name-35B-A3B-Instruct-UD-Q4_K_M", status)
        look(status.phase.name)


if __name__ == "__main__":
    main(*sys.argv[1:])
