"""What the user asked for, from the command line and config files, and which of them wins."""

import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

from kcpp._errors import RequestError
from kcpp._settings import Flags, Settings
from kcpp.cli.config_file import BACKENDS, is_config, read_config
from kcpp.cli.flags import DECLARED, FLAGS, ConflictError, UsageError
from kcpp.models import without_secrets

# Typing flags from two sides of one of these is an error.
_CONFLICTS = (
    tuple((key,) for key in BACKENDS),
    (("benchmark",), ("cli", "prompt")),
    (("convert",), ("benchmark", "cli", "prompt", "analyze")),
    (("doctor",), ("analyze", "benchmark", "cli", "convert", "prompt")),
    (("exportconfig",), ("exporttemplate",)),
    (("admin", "routermode", "nomodel"), ("benchmark", "cli", "prompt")),
)
# A typed flag from one side of one of these sets aside what a file has from the others.
_RIVALS = (
    *_CONFLICTS,
    (("model",), ("nomodel",)),
    (("gpulayers", "tensor_split", "overridetensors", "moecpu"), ("autofit",)),
    (("gpulayers", "device", "rpctargets"), ("usecpu",)),
    (("usemmap",), ("nommap",), ("loadmode",)),
    (("usemlock",), ("loadmode",)),
    (("ropefreqscale",), ("ropescale",)),
)
_PATHS = ("FILE", "FOLDER", "ADAPTER")
PASSWORD_VARIABLES = {"password": "KCPP_PASSWORD", "adminpassword": "KCPP_ADMINPASSWORD"}


@dataclass(frozen=True)
class Given:
    """`values` are by key. `origins` names the file or variable that each came from, unless it was typed."""

    values: Mapping[str, Any] = field(default_factory=dict)
    origins: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def in_file(cls, source: str, note: Callable[[str], None]) -> Self:
        values = read_config(source, note)
        return cls(values, dict.fromkeys(values, without_secrets(source)))

    @classmethod
    def in_environment(cls) -> Self:
        return cls(
            {key: os.environ[name] for key, name in PASSWORD_VARIABLES.items() if name in os.environ},
            PASSWORD_VARIABLES,
        )

    @property
    def typed(self) -> set[str]:
        return self.values.keys() - self.origins.keys()

    def over(self, lower: "Given") -> "Given":
        origins = {key: origin for key, origin in lower.origins.items() if key not in self.values}
        return Given({**lower.values, **self.values}, {**origins, **self.origins})

    def only(self, keeps: Callable[[str], bool]) -> "Given":
        values = {key: value for key, value in self.values.items() if keeps(key)}
        return Given(values, {key: origin for key, origin in self.origins.items() if key in values})

    def label(self, key: str) -> str:
        return f"{self.origins[key]}: {key}" if key in self.origins else f"--{key}"

    def blame(self, error: RequestError, owner: type[Settings]) -> UsageError:
        """Names the flag or the file's key, where the error names a field."""
        name = (error.field or "").partition(".")[0]
        key = next((key for key, each in FLAGS.items() if (each.owner, each.name) == (owner, name)), None)
        return UsageError(f"{self.label(key)}: {error.problem}" if key else str(error))

    def validated(self) -> Flags:
        for key, value in self.values.items():
            for text in value if isinstance(value, list) else [value]:
                if key in FLAGS and isinstance(text, str) and (problem := _flaw_in(text, FLAGS[key].flag.metavar)):
                    raise UsageError(f"{self.label(key)}: {problem}")
        return Flags(map(self._group, DECLARED))

    def _group(self, owner: type[Settings]) -> Settings:
        try:
            return owner.parse({each.name: self.values.get(key) for key, each in FLAGS.items() if each.owner is owner})
        except RequestError as error:
            raise self.blame(error, owner) from None


def _flaw_in(text: str, metavar: str) -> str:
    """What Python's functions for paths would raise on."""
    if re.search("[\0\ud800-\udc7f\udd00-\udfff]", text):  # the other surrogates stand for a file name's bytes
        return "has a character that is not allowed"
    if metavar in _PATHS and os.path.expanduser(text).startswith("~"):  # noqa: PTH111
        return f"{text} is in no known home folder. For a name that starts with ~, write ./{text}"
    return ""


def at_launch(typed: dict[str, Any], note: Callable[[str], None]) -> Given:
    """The command line, over the config file that it names."""
    typed = dict(typed)
    for sides in _CONFLICTS:
        if len(named := _one_from_each(sides, typed)) > 1:
            raise ConflictError(f"--{named[0]} cannot be combined with --{named[1]}.")
    if len(models := typed.get("model", ())) == 1 and is_config(models[0]):
        if typed.get("config"):
            raise ConflictError(f"Two config files are given: {models[0]} and {typed['config']}.")
        typed["config"] = typed.pop("model")[0]
    if not typed.get("config"):
        return Given(typed)
    beaten = {
        key
        for sides in _RIVALS
        if _one_from_each(sides, typed)
        for side in sides
        if not typed.keys() & side
        for key in side
    }
    return Given(typed).over(Given.in_file(typed["config"], note).only(lambda key: key not in beaten))


def _one_from_each(sides: tuple[tuple[str, ...], ...], typed: Mapping[str, Any]) -> list[str]:
    return [keys[0] for side in sides if (keys := [key for key in side if key in typed])]
