"""The flags, and their parser, which is derived from the settings' declarations."""

import argparse
import difflib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NoReturn

from pydantic import Field

import kcpp
from kcpp._errors import KcppError, RequestError
from kcpp._settings import Flag, Flags, Settings, marker_of
from kcpp.engine.bans import Ban, cliches, read_ban_file
from kcpp.engine.defaults import RequestDefaults
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.models import STARTER_MODEL
from kcpp.server.bodies import parse_object, settings_in
from kcpp.server.modules import FLAG_GROUPS
from kcpp.server.unsupported import OFF_VALUES

GROUPS = ("model", "hardware", "server", "generation", "chat format", "stories", "instead of serving", "output")


class UsageError(KcppError):
    pass


class ProgramSettings(Settings):
    model: Annotated[str, Flag("--model -m", "model", "MODEL")] = ""
    """A GGUF file, a folder of safetensors, a URL, or hf:OWNER/REPO[/FILE|:QUANT]."""
    host: Annotated[str, Flag("--host", "server", "ADDRESS")] = "127.0.0.1"
    """The address to listen on. Default: 127.0.0.1, this computer only."""
    port: Annotated[int, Flag("--port", "server")] = Field(5001, ge=0, le=65535)
    """The port to listen on; 0 takes any free one. Default: 5001."""
    launch: Annotated[bool, Flag("--launch", "server")] = False
    """Open the chat in a browser once the model is ready."""
    gendefaults: Annotated[str, Flag("--gendefaults", "generation", "JSON")] = ""
    """Settings for requests that leave them out, such as '{"temperature": 0.6}'."""
    banlist: Annotated[str, Flag("--banlist", "generation", "FILE")] = ""
    """Phrases to ban in every request: one on each line, or a JSON list. `cliches` is the list that ships with kcpp."""
    prompt: Annotated[str | None, Flag("--prompt -p", "instead of serving", "TEXT")] = None
    """Print a continuation of TEXT and exit: 100 tokens, or max_length of --gendefaults."""
    cli: Annotated[bool, Flag("--cli", "instead of serving")] = False
    """Chat in the terminal. --prompt is then the system message."""
    benchmark: Annotated[str | None, Flag("--benchmark", "instead of serving", "CSV", bare="")] = None
    """Fill the context, write 100 tokens, print the speeds and exit. Adds a row to the CSV file, if one is named."""
    debugmode: Annotated[int, Flag("--debugmode", "output", bare="1")] = Field(0, ge=-1, le=1)
    """1, or no value: also print llama.cpp's log, prompts, replies and top candidates. -1: no request lines."""


DECLARED: tuple[type[Settings], ...] = (ProgramSettings, LoadSettings, *FLAG_GROUPS)


@dataclass(frozen=True)
class Options:
    program: ProgramSettings
    load: LoadSettings
    defaults: RequestDefaults
    flags: Flags


def declared_flags() -> dict[str, tuple[Flag, Any]]:
    """Each field that has a flag, by its name, with its pydantic description."""
    fields = {name: field for group in DECLARED for name, field in group.model_fields.items()}
    return {name: (flag, field) for name, field in fields.items() if (flag := marker_of(field, Flag))}


def as_usage_error(error: RequestError) -> UsageError:
    """Names the flag where the error names a field."""
    declared = declared_flags().get(error.field or "")
    return UsageError(f"{declared[0].names[0]}: {error.problem}" if declared else str(error))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See kcpp --help.")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _format_action_invocation(self, action: argparse.Action) -> str:
        value = self._format_args(action, "") if action.nargs != 0 else ""
        return f"{', '.join(action.option_strings)} {value}".strip()


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="kcpp",
        usage="kcpp --model MODEL [options]",
        description="Runs a language model on this computer: a chat in the browser, and the Kobold and OpenAI APIs.",
        epilog=f"To try it with a small model:\n  kcpp --model {STARTER_MODEL} --launch",
        formatter_class=_Formatter,
        add_help=False,
        allow_abbrev=False,
    )
    groups = {name: parser.add_argument_group(name) for name in GROUPS}
    for name, (flag, field) in declared_flags().items():
        takes: dict[str, Any] = {"metavar": flag.metavar}
        if field.annotation is bool:
            takes = {"action": "store_const", "const": True}
        elif flag.bare is not None:
            takes |= {"nargs": "?", "const": flag.bare}
        groups[flag.group].add_argument(*flag.names, dest=name, help=field.description, **takes)
    groups["output"].add_argument("--version", action="version", version=kcpp.__version__, help="Print the version.")
    groups["output"].add_argument("--help", "-h", action="help", help="Print this help.")
    return parser


def _refuse_unknown(word: str) -> NoReturn:
    if not word.startswith("-"):
        raise UsageError(f"{word} follows no flag. For a model, write --model {word}")
    names = [name for flag, _ in declared_flags().values() for name in flag.names]
    close = difflib.get_close_matches(word.partition("=")[0], names, n=1, cutoff=0.75)
    advice = f"Did you mean {close[0]}?" if close else "See kcpp --help."
    raise UsageError(f"{word} is not a flag that this version supports. {advice}")


def _parse_defaults(text: str) -> GenerationSettings:
    try:
        fields = parse_object(text or "{}", "the value")
        known = {name for field in GenerationSettings.model_fields for name in GenerationSettings.spellings(field)}
        if unknown := sorted(fields.keys() - known - OFF_VALUES.keys() - {"response_format"}):
            raise RequestError("is no generation setting that this version supports", unknown[0])
        return settings_in(fields)
    except RequestError as error:
        raise UsageError(f"--gendefaults: {error}") from None


def _read_bans(name: str) -> Sequence[str | Ban]:
    if not name:
        return ()
    try:
        return cliches() if name == "cliches" else read_ban_file(Path(name).expanduser())
    except RequestError as error:
        raise UsageError(f"--banlist: {error}") from None


def parse_options(arguments: Sequence[str] | None) -> Options:
    given, unknown = _build_parser().parse_known_args(arguments)
    if unknown:
        _refuse_unknown(unknown[0])
    try:
        flags = Flags(group.parse(vars(given)) for group in DECLARED)
        for group in DECLARED:
            flags[group].check()
    except RequestError as error:
        raise as_usage_error(error) from None
    program, load = flags[ProgramSettings], flags[LoadSettings]
    if not program.model:
        raise UsageError(f"No model given. To try a small one: kcpp --model {STARTER_MODEL} --launch")
    if program.benchmark is not None and (program.cli or program.prompt is not None):
        raise UsageError("--benchmark cannot be combined with --cli or --prompt.")
    if program.benchmark and not Path(program.benchmark).absolute().parent.is_dir():
        raise UsageError(f"--benchmark: the folder of {program.benchmark} does not exist.")
    defaults = RequestDefaults(
        _parse_defaults(program.gendefaults), _read_bans(program.banlist), program.debugmode == 1
    )
    return Options(program, load, defaults, flags)
