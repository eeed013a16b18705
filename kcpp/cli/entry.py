"""From the flags to an exit status."""

import asyncio
import contextlib
import io
import os
import sys
import time
from collections.abc import Sequence

import kcpp
from kcpp._errors import KcppError, ModelError, RequestError
from kcpp.cli import terminal
from kcpp.cli.benchmark import run_benchmark
from kcpp.cli.console import Console
from kcpp.cli.flags import Options, UsageError, as_usage_error, parse_options
from kcpp.cli.reporter import Reporter
from kcpp.cli.serve import serve
from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.remote import RemoteModel
from kcpp.models import resolve
from kcpp.server.listener import Listener
from kcpp.server.state import Served, ServerState

FAILED = 1
BAD_USAGE = 2
LOAD_FAILED = 3


def run(arguments: Sequence[str] | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _run_with(parse_options(arguments))
    except BrokenPipeError:
        # As in `kcpp --prompt ... | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KcppError as error:
        print(f"kcpp: {error}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, UsageError) else LOAD_FAILED if isinstance(error, ModelError) else FAILED
    return 0


def _run_with(options: Options) -> None:
    program = options.program
    serves = not program.cli and program.prompt is None and program.benchmark is None
    with contextlib.ExitStack() as stack:
        # In the other modes, standard output is for their result alone.
        console = stack.enter_context(contextlib.closing(Console(sys.stdout if serves else sys.stderr)))
        listener = stack.enter_context(contextlib.closing(Listener(program.host, program.port))) if serves else None
        generates_in_terminal = program.cli or program.prompt is not None
        verbose = program.debugmode == 1
        reporter = Reporter(console, verbose or (program.debugmode == 0 and not generates_in_terminal), verbose)
        try:
            resolved = resolve(program.model, reporter.fetching)
        except ModelError as error:
            raise UsageError(str(error)) from None

        runner = stack.enter_context(asyncio.Runner())
        started = time.monotonic()
        try:
            model = runner.run(RemoteModel.open(resolved.path, options.load, reporter, verbose))
        except RequestError as error:
            raise as_usage_error(error) from None
        stack.callback(lambda: runner.run(model.close()))
        runner.run(_try_defaults(model, options.defaults))
        console.line(f"kcpp     {kcpp.__version__}")
        reporter.loaded(resolved.name, model.info, options.load, time.monotonic() - started)
        console.drain()

        if listener:
            state = ServerState(Served(model, resolved.name, options.defaults, options.flags), options.flags)
            runner.run(serve(state, listener, program.launch, console))
        elif program.benchmark is not None:
            runner.run(run_benchmark(model, resolved.name, program.benchmark))
        elif program.cli:
            terminal.chat(runner, model, program.prompt, options.defaults)
        else:
            runner.run(terminal.continue_prompt(model, program.prompt or "", options.defaults))


async def _try_defaults(model: RemoteModel, defaults: RequestDefaults) -> None:
    """Only the engine can judge a pattern, a grammar or a token id. A bad one would otherwise fail every request."""
    if not defaults.bans and not defaults.settings.model_fields_set:
        return
    trial = defaults.request("", defaults.settings.model_copy(update={"max_length": 0, "n": 1}))
    try:
        async with model.generate(trial, observed=False) as generation:
            await generation.first_reply()
    except RequestError as error:
        is_the_list = error.field == "banned_tokens" and not defaults.settings.banned_tokens
        raise UsageError(f"--banlist: {error.problem}" if is_the_list else f"--gendefaults: {error}") from None
