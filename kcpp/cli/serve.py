"""The usual mode: serve until Ctrl+C."""

import asyncio
import os
import signal
import sys
import threading
import webbrowser

from kcpp._errors import EngineError
from kcpp.cli.console import Console
from kcpp.server.app import serving
from kcpp.server.listener import Listener
from kcpp.server.state import ServerState


def _open_browser(url: str, console: Console) -> None:
    # With no screen, Python would start a text browser in the server's own terminal.
    has_screen = sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    if not (has_screen and webbrowser.open(url)):
        console.line(f"No browser could be opened from here. Open {url} yourself.")


async def serve(state: ServerState, listener: Listener, launch: bool, console: Console) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(task.cancel))
    try:
        async with serving(state, listener):
            if not listener.is_loopback:
                console.line("Note     Anyone who can reach this computer's port can use the model.")
            console.line(f"Ready    {listener.url} (OpenAI clients: {listener.url}/v1). Ctrl+C stops.")
            if launch:
                # Some browsers' commands return only when the browser closes.
                threading.Thread(target=_open_browser, args=(listener.url, console), daemon=True).start()
            cause = await state.model.wait_for_end()
    except asyncio.CancelledError:
        task.uncancel()
        console.line("Stopped.")
        return
    raise EngineError(f"Stopped, because {cause}.")
