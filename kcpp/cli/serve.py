"""The usual mode: serve until Ctrl+C."""

import asyncio
import contextlib
import signal
import subprocess
import threading
from ssl import SSLContext

from kcpp._errors import RequestError
from kcpp._program import open_browser, outside_environment
from kcpp.cli.config_file import read_config
from kcpp.cli.console import Console
from kcpp.cli.loader import ModelLoader
from kcpp.cli.options import Options
from kcpp.cli.reporter import Reporter
from kcpp.cli.settings import ProgramSettings
from kcpp.cli.side_models import find_embedders, open_embedders
from kcpp.cli.takeover import take_over
from kcpp.server.app import serving
from kcpp.server.listener import Listener
from kcpp.server.settings import AccessSettings, AdminSettings, ServerSettings
from kcpp.server.state import ServerState
from kcpp.server.tally import Tally
from kcpp.server.tls import tls_context


def serve(options: Options, reporter: Reporter, console: Console) -> None:
    flags, server = options.flags, options.flags[ServerSettings]
    try:
        tls = tls_context(server.ssl) if server.ssl else None
    except RequestError as error:
        raise options.given.blame(error, ServerSettings) from None
    if base_config := flags[AdminSettings].base_config:
        read_config(base_config, reporter.note_once)
    loader, tally = ModelLoader(options, reporter), Tally()
    reporter.requests.on_event = tally.happened
    with contextlib.ExitStack() as stack:
        # A taken port is reported before any download, but another server is stopped only for a model that exists.
        listener = None
        if not server.single_instance:
            listener = stack.enter_context(contextlib.closing(Listener(server.host, server.port)))
        plan = loader.plan(options, reporter.fetching)
        embedder_paths = find_embedders(options, reporter)
        listener = listener or stack.enter_context(contextlib.closing(take_over(flags)))
        runner = stack.enter_context(asyncio.Runner())
        # These come first, so that the text model sizes itself to the memory that they leave.
        embedders = open_embedders(embedder_paths, options, reporter, runner, stack)
        state = ServerState(flags, loader, tally, reporter.note, embedders)
        stack.callback(lambda: runner.run(state.keeper.close()))
        runner.run(state.keeper.start(plan))
        reporter.introduce()
        for each in embedders.by_name.values():
            reporter.embedder_loaded(each.name, each.info, each.settings)
        runner.run(_serve(state, listener, tls, console))


async def _serve(state: ServerState, listener: Listener, tls: SSLContext | None, console: Console) -> None:
    loop, task = asyncio.get_running_loop(), asyncio.current_task()
    assert task
    program, url = state.flags[ProgramSettings], listener.url("https" if tls else "http")
    signal.signal(signal.SIGTERM, lambda *_: loop.call_soon_threadsafe(state.asked_to_stop.set))
    try:
        async with serving(state, listener, tls):
            if not state.current:
                state.note(f"{state.keeper.absence}.")
            if not listener.is_loopback and not state.flags[AccessSettings].password:
                may_swap = " and swap" if state.features()["admin"] == 1 else ""
                console.line(f"Warning  Anyone who can reach this port can use{may_swap} the model. Set --password.")
            console.line(f"Ready    {url} (OpenAI clients: {url}/v1). Ctrl+C stops.")
            # Some browsers' commands return only when the browser closes.
            if program.launch:
                threading.Thread(target=_open_browser, args=(url, console), daemon=True).start()
            if program.on_ready:
                threading.Thread(target=_run_command, args=(program.on_ready, console), daemon=True).start()
            await state.asked_to_stop.wait()
    except asyncio.CancelledError:
        task.uncancel()
    console.line("Stopped.")


def _open_browser(url: str, console: Console) -> None:
    if not open_browser(url):
        console.line(f"No browser could be opened from here. Open {url} yourself.")


def _run_command(command: str, console: Console) -> None:
    if status := subprocess.run(command, shell=True, env=outside_environment(), check=False).returncode:
        console.line(f"Note     The --onready command ended with status {status}.")
