"""From the flags to an exit status."""

import asyncio
import contextlib
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path

import kcpp
from kcpp._errors import KcppError, ModelError
from kcpp.cli import terminal
from kcpp.cli.analysis import describe_devices, describe_file
from kcpp.cli.benchmark import run_benchmark
from kcpp.cli.config_file import write_config
from kcpp.cli.console import Console
from kcpp.cli.convert import convert_to_file
from kcpp.cli.desktop import raise_console, unpack
from kcpp.cli.disk_cache import clear_cache, describe_cache
from kcpp.cli.doctor import PROBLEM, examine
from kcpp.cli.flags import ConflictError, UsageError, parse_arguments
from kcpp.cli.given import Given, at_launch
from kcpp.cli.launcher_choice import ran_the_launcher
from kcpp.cli.loader import ModelLoader
from kcpp.cli.machine_settings import MachineSettings
from kcpp.cli.options import Options, options_from
from kcpp.cli.reporter import Reporter
from kcpp.cli.request_log import RequestLog
from kcpp.cli.rpc_host import lend_devices
from kcpp.cli.serve import serve
from kcpp.cli.settings import FileSettings, ProgramSettings
from kcpp.cli.supervised import console_for
from kcpp.cli.wording import counted
from kcpp.engine.backends import BackendSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.models import fetch_preferences

FAILED = 1
BAD_USAGE = 2
LOAD_FAILED = 3


def run(arguments: Sequence[str] | None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        _run(arguments)
    except BrokenPipeError:  # as in `kcpp --prompt ... | head`
        _discard_output()
    except KcppError as error:
        print(f"kcpp: {error}", file=sys.stderr)
        return BAD_USAGE if isinstance(error, UsageError) else LOAD_FAILED if isinstance(error, ModelError) else FAILED
    except OSError as error:
        print(f"kcpp: {': '.join(map(str, filter(None, [error.filename, error.strerror or error])))}", file=sys.stderr)
        _discard_output()
        return FAILED
    return 0


def _discard_output() -> None:
    """Or Python would complain again when it flushes at exit."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _run(arguments: Sequence[str] | None) -> None:
    notes: list[str] = []
    typed = parse_arguments(arguments)
    with fetch_preferences(typed.get("downloaddir", ""), "nocertify" in typed):
        given = at_launch(typed, notes.append)
    flags = given.validated()
    files = flags[FileSettings]
    if name := files.export_config or files.export_template:
        print(f"Wrote {write_config(name, flags, given.values, bool(files.export_template))}")
        return
    if (program := flags[ProgramSettings]).show_cache or program.clear_cache:
        print((clear_cache if program.clear_cache else describe_cache)(flags[LoadSettings].disk_cache_folder))
        return
    if program.unpack:
        print(f"Unpacked. The program is {unpack(program.unpack)}")
        return
    if flags[MachineSettings].doctor:
        with fetch_preferences(files.download_dir, files.no_certify):
            _doctor(given)
        return
    if ran_the_launcher(flags, given, notes):
        return
    flags[BackendSettings].apply()
    if (machine := flags[MachineSettings]).analyze:
        given = Given({"model": [machine.analyze]}).over(given)
    elif machine.list_devices:
        print(describe_devices(flags[LoadSettings]))
        return
    elif machine.rpc_mode == "host":
        if others := sorted(given.typed & {"model", "rpctargets", "prompt", "cli", "benchmark"}):
            raise ConflictError(f"--rpcmode host cannot be combined with --{others[0]}: its client loads the model.")
        lend_devices(given)
        return
    if program.benchmark is not None:
        given = Given({"nodiskcache": True}).over(given)  # nobody wants its filler back
    with fetch_preferences(files.download_dir, files.no_certify):
        _run_with(options_from(given.over(Given.in_environment()), notes.append), notes)


def _run_with(options: Options, notes: list[str]) -> None:
    program = options.flags[ProgramSettings]
    if options.flags[MachineSettings].analyze:
        _analyze(options)
        return
    if program.convert:
        _convert(options)
        return
    # In the other modes, standard output is for their result alone.
    with contextlib.closing(console_for(sys.stdout if program.serves else sys.stderr)) as console:
        generates_in_terminal = program.cli or program.prompt is not None
        summarizes = program.debugmode == 1 or (program.debugmode == 0 and not generates_in_terminal)
        reporter = Reporter(
            console, f"kcpp     {kcpp.__version__}", RequestLog(console, summarizes, program.shows_text)
        )
        if program.foreground:
            reporter.requests.on_request = raise_console
            notes += [] if sys.platform == "win32" else ["--foreground has an effect on Windows only."]
        for note in notes:
            reporter.note_once(note)
        if program.serves:
            serve(options, reporter, console)
        else:
            _run_in_terminal(options, reporter, console)


def _doctor(given: Given) -> None:
    given.validated()[BackendSettings].apply()
    problems = 0
    with contextlib.closing(Console(sys.stderr)) as console:
        for label, text in examine(given, Reporter(console)):
            console.drain()
            print(f"{label:<8} {text}", flush=True)
            problems += label == PROBLEM
    if problems:
        raise KcppError(f"Found {counted(problems, 'problem')}.")


def _analyze(options: Options) -> None:
    with contextlib.closing(Console(sys.stderr)) as console:
        description = describe_file(options, Reporter(console))
    print(description)


def _convert(options: Options) -> None:
    with contextlib.closing(Console(sys.stderr)) as console:
        lines = convert_to_file(options, Reporter(console))
    print(*lines, sep="\n")


def _run_in_terminal(options: Options, reporter: Reporter, console: Console) -> None:
    program = options.flags[ProgramSettings]
    if program.benchmark is not None and (program.cli or program.prompt is not None):
        raise ConflictError("--benchmark cannot be combined with --cli or --prompt.")
    if program.benchmark and not Path(program.benchmark).absolute().parent.is_dir():
        raise UsageError(f"--benchmark: the folder of {program.benchmark} does not exist.")
    loader = ModelLoader(options, reporter)
    plan = loader.plan(options, reporter.fetching)
    assert plan
    with asyncio.Runner() as runner:
        served = runner.run(loader.open(plan))
        try:
            console.drain()
            if program.benchmark is not None:
                runner.run(run_benchmark(served.model, served.name, program.benchmark, served.defaults.length_limit))
            elif program.cli:
                terminal.chat(runner, served, program.prompt)
            else:
                runner.run(terminal.continue_prompt(served, program.prompt or ""))
        finally:
            runner.run(served.model.close())
