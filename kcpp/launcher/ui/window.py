"""The window itself, which shows at once. Its contents follow when their imports are done."""

import importlib
import signal
import sys
import tkinter
import tkinter.font
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import customtkinter as ctk

from kcpp._paths import resource_folder
from kcpp.launcher.remembered import Remembered
from kcpp.launcher.ui import theme
from kcpp.launcher.ui.background import Background, message_of
from kcpp.launcher.ui.controls import Label, focus

if TYPE_CHECKING:
    from kcpp.launcher.ui.workspace import Workspace

_SIZE, _LEAST_SIZE = (980, 660), (860, 520)
_SCREEN_MARGIN = 70  # for a title bar and a task bar


class Window(ctk.CTk):
    def __init__(self) -> None:
        self.remembered, self._note = Remembered.load()
        self._workspace: Workspace | None = None
        self._is_quitting = False
        theme.load_fonts()
        self.apply_appearance()
        super().__init__(fg_color=theme.PAGE, className="Kcpp")
        self.title("kcpp")
        self.iconphoto(True, tkinter.PhotoImage(master=self, file=resource_folder() / "icon.png"))
        self._iconbitmap_method_called = True  # or customtkinter puts its own icon there on Windows
        theme.choose_fonts(self)
        self.apply_scale()
        self.bind_all("<Button-1>", self._focus_the_clicked)
        self.protocol("WM_DELETE_WINDOW", self.quit)
        self._greeting = Label(self, "Starting…", 16, text_color=theme.MUTED, wraplength=600)
        self._greeting.place(relx=0.5, rely=0.5, anchor="center")

    def run(self, given: Mapping[str, Any], notes: Sequence[str]) -> None:
        def furnish(module: Any) -> None:
            self._workspace = module.Workspace(self, given, [*notes, *filter(None, [self._note])])
            self._greeting.destroy()

        for name in ("SIGINT", "SIGTERM", "SIGHUP"):
            if (number := getattr(signal, name, None)) and signal.getsignal(number) != signal.SIG_IGN:  # as by nohup
                signal.signal(number, lambda *_: self.quit())
        self.update()
        Background(self).run(
            lambda: importlib.import_module("kcpp.launcher.ui.workspace"), furnish, self._greeting.show
        )
        try:
            self.mainloop()
            self.withdraw()
            self.update_idletasks()
        except tkinter.TclError:
            pass  # the window was destroyed from outside
        finally:
            if self._workspace:
                self._workspace.close()

    def quit(self) -> None:
        """A file dialog that Tk draws has a loop of its own, which must end first."""
        self._is_quitting = True
        self.after(100, self.quit)  # for one that is only opening
        self.tk.eval("foreach dialog [grab current] {destroy $dialog}")
        super().quit()

    def apply_appearance(self) -> None:
        wish = self.remembered.appearance
        ctk.set_appearance_mode(theme.desktop_appearance() if wish == "system" else wish)

    def apply_scale(self) -> None:
        """Never so large that the least size would not fit the screen."""
        screen = (self.winfo_screenwidth(), self.winfo_screenheight() - _SCREEN_MARGIN)
        largest = min(room / least for room, least in zip(screen, _LEAST_SIZE, strict=True))
        scale = min(self.remembered.scale / 100 or theme.desktop_scale(), max(largest, 1))
        if scale != ctk.ScalingTracker.widget_scaling:
            ctk.set_widget_scaling(scale)
            ctk.set_window_scaling(scale)
            self._set_scaled_min_max()  # customtkinter would pin the old size for a second
        self.minsize(*_LEAST_SIZE)
        self.geometry("x".join(str(min(size, int(room / scale))) for size, room in zip(_SIZE, screen, strict=True)))
        if sys.platform == "linux":  # where Tk draws the file dialogs
            for name in ("TkDefaultFont", "TkTextFont", "TkMenuFont", "TkIconFont"):
                tkinter.font.nametofont(name, self).configure(family=theme.font()[0], size=-round(13 * scale))

    def report_callback_exception(self, _kind: object, error: BaseException, _trace: object) -> None:
        if self._is_quitting and isinstance(error, tkinter.TclError):
            return
        (self._workspace.tell if self._workspace else self._greeting.show)(message_of(error), theme.DANGER)

    def _focus_the_clicked(self, event: Any) -> None:
        widget = event.widget
        while isinstance(widget, tkinter.Widget):
            if (
                isinstance(widget, tkinter.Entry | tkinter.Text)
                or str(widget.tk.call(widget, "cget", "-takefocus")) == "1"
            ):
                focus(widget)
                return
            widget = widget.master
