"""Every flag, and their parser, which is derived from the settings' declarations."""

import argparse
import difflib
import re
import textwrap
import typing
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NoReturn

from pydantic.fields import FieldInfo

import kcpp
from kcpp._errors import KcppError
from kcpp._settings import Flag, Settings, marker_of
from kcpp.cli.machine_settings import MachineSettings
from kcpp.cli.settings import FileSettings, GenerationFlags, ModelChoice, ProgramSettings
from kcpp.cli.unsupported_flags import UNSUPPORTED_FLAGS, Outcome, UnsupportedFlag
from kcpp.engine.backends import BackendSettings
from kcpp.engine.load_settings import LoadSettings
from kcpp.models import STARTER_MODEL
from kcpp.server.modules import FLAG_GROUPS
from kcpp.server.settings import AccessSettings, AdminSettings, ServerSettings

DECLARED: tuple[type[Settings], ...] = (
    *(ModelChoice, LoadSettings, FileSettings, ServerSettings, AccessSettings, AdminSettings, GenerationFlags),
    *FLAG_GROUPS,
    BackendSettings,
    MachineSettings,
    ProgramSettings,
)
_FIRST_GROUPS = ("model", "hardware", "memory", "positions", "files", "server", "access", "admin", "generation")
_LAST_GROUPS = ("instead of serving", "output")
_LASTING_GROUPS = ("server", "access", "admin", *_LAST_GROUPS)


class UsageError(KcppError):
    pass


class ConflictError(KcppError):
    """Flags that are each valid, but not together."""


@dataclass(frozen=True)
class Declared:
    owner: type[Settings]
    name: str
    field: FieldInfo
    flag: Flag

    @property
    def is_list(self) -> bool:
        return typing.get_origin(self.field.annotation) is list or self.may_be_empty

    @property
    def may_be_empty(self) -> bool:
        """A `list | None`: the flag alone gives an empty list, which is not the same as no flag."""
        return any(typing.get_origin(each) is list for each in typing.get_args(self.field.annotation))

    @property
    def is_lasting(self) -> bool:
        return self.flag.lasting or self.flag.group in _LASTING_GROUPS


def _declared_flags() -> dict[str, Declared]:
    declared = [
        Declared(owner, name, field, flag)
        for owner in DECLARED
        for name, field in owner.model_fields.items()
        if (flag := marker_of(field, Flag))
    ]
    others = [each.flag.group for each in declared if each.flag.group not in _LAST_GROUPS]
    order = [*_FIRST_GROUPS, *others, *_LAST_GROUPS]
    return {each.flag.key: each for each in sorted(declared, key=lambda each: order.index(each.flag.group))}


# By their keys in a config file, and in the order of the help.
FLAGS = _declared_flags()
SPELLINGS = {key: each.flag.names for key, each in FLAGS.items()} | {each.key: each.names for each in UNSUPPORTED_FLAGS}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}. See kcpp --help.")


class _Formatter(argparse.RawDescriptionHelpFormatter):
    def _format_action_invocation(self, action: argparse.Action) -> str:
        value = self._format_args(action, "") if action.nargs != 0 else ""
        return f"{', '.join(action.option_strings)} {value}".strip()


class _Join(argparse.Action):
    def __call__(self, _parser: Any, namespace: argparse.Namespace, value: Any, option_string: Any = None) -> None:  # noqa: ARG002
        setattr(namespace, self.dest, ",".join(filter(None, [getattr(namespace, self.dest, ""), value])))


def _arity(declared: Declared) -> dict[str, Any]:
    if declared.field.annotation is bool:
        return {"action": "store_true"}
    if declared.is_list:
        return {"metavar": declared.flag.metavar, "nargs": "*" if declared.may_be_empty else "+", "action": "extend"}
    if declared.flag.joins:
        return {"metavar": declared.flag.metavar, "action": _Join}
    bare = {} if declared.flag.bare is None else {"nargs": "?", "const": declared.flag.bare}
    return {"metavar": declared.flag.metavar, **bare}


def _unsupported_arity(flag: UnsupportedFlag) -> dict[str, Any]:
    if not flag.takes:
        return {"action": "store_true"}
    kind = flag.takes.rstrip("?+*")
    nargs = flag.takes.removeprefix(kind) or None
    return {"nargs": nargs, "type": {"N": int, "X": float, "TEXT": str}[kind]}


def _epilog() -> str:
    names = " ".join(flag.names[0] for flag in UNSUPPORTED_FLAGS if flag.outcome is Outcome.IGNORED)
    listed = textwrap.fill(names, 100, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False)
    return f"{Outcome.IGNORED.value}:\n{listed}\n\nTo try it with a small model:\n  kcpp {STARTER_MODEL} --launch"


def _build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="kcpp",
        usage="kcpp [MODEL or CONFIG] [PORT] [flags]",
        description="Runs a language model on this computer, for a chat in the browser and for other programs.",
        epilog=_epilog(),
        formatter_class=_Formatter,
        add_help=False,
        argument_default=argparse.SUPPRESS,
    )
    names = dict.fromkeys(each.flag.group for each in FLAGS.values())
    groups = {name: parser.add_argument_group(name) for name in names}
    for key, each in FLAGS.items():
        help_text = (each.field.description or "").replace("%", "%%")
        groups[each.flag.group].add_argument(*each.flag.names, dest=key, help=help_text, **_arity(each))
    for flag in UNSUPPORTED_FLAGS:
        parser.add_argument(*flag.names, dest=flag.key, help=argparse.SUPPRESS, **_unsupported_arity(flag))
    groups["output"].add_argument("--version", action="version", version=kcpp.__version__, help="Print the version.")
    groups["output"].add_argument("--help", "-h", action="help", help="Print this help.")
    return parser


def _refuse_unknown(word: str) -> NoReturn:
    name = word.partition("=")[0]
    close = difflib.get_close_matches(name, [each for names in SPELLINGS.values() for each in names], 1, 0.75)
    raise UsageError(f"{name} is not a flag. " + (f"Did you mean {close[0]}?" if close else "See kcpp --help."))


def parse_arguments(arguments: Sequence[str] | None) -> dict[str, Any]:
    """What was typed, by key, and not yet validated."""
    namespace, rest = _build_parser().parse_known_args(arguments)
    typed = vars(namespace)
    for word in rest:
        if word.startswith("-") and word != "--":
            _refuse_unknown(word)
    # --model takes several values, so a port that follows it lands among them.
    if len(typed.get("model", ())) > 1 and typed["model"][-1].isdecimal():
        rest.append(typed["model"].pop())
    for word in filter("--".__ne__, rest):
        key = "port" if re.fullmatch(r"\d+", word) else "model"
        if key in typed:
            raise UsageError(f"{word} follows no flag, and the {key} is given already. See kcpp --help.")
        typed[key] = word if key == "port" else [word]
    return typed
