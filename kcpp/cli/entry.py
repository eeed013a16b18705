"""From the flags to an exit status."""

import asyncio
import contextlib
import io
import os
import signal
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
from kcpp.engine.remote import RemoteModel
from kcpp.models import resolve
from kcpp.server.listener import Listener
from kcpp.server.state import ServerState

FAILED = 1
BAD_USAGE = 2
LOAD_FAILED = 3
INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    # A shell starts background jobs with SIGINT ignored, and `kill -INT` should stop those too.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _run(parse_options(arguments))
    except KeyboardInterrupt:
        return INTERRUPTED
    except BrokenPipeError:
        # As in `kcpp --prompt ... | head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except KcppError as error:
        print(f"kcpp: {error}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, UsageError) else LOAD_FAILED if isinstance(error, ModelError) else FAILED
    return 0


def _run(options: Options) -> None:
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
        console.line(f"kcpp     {kcpp.__version__}")
        reporter.loaded(resolved.name, model.info, options.load, time.monotonic() - started)

        if listener:
            runner.run(serve(ServerState(model, resolved.name, options.defaults), listener, program.launch, console))
        elif program.benchmark is not None:
            runner.run(run_benchmark(model, resolved.name, program.benchmark))
        elif program.cli:
            terminal.chat(runner, model, program.prompt, options.defaults)
        else:
            runner.run(terminal.continue_prompt(model, program.prompt or "", options.defaults))
