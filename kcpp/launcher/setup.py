"""The chosen model and its settings. Only valid values get in, and only those that differ from the default stay."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from kcpp._errors import KcppError
from kcpp._paths import is_remote
from kcpp.cli.config_file import read_config, write_config
from kcpp.cli.flags import UsageError
from kcpp.cli.given import Given
from kcpp.cli.unsupported_flags import Outcome, asked_for
from kcpp.launcher.form import SETTINGS
from kcpp.launcher.remembered import Remembered


def checked(key: str, value: Any) -> Any:
    """Raises UsageError. None stands for the default."""
    setting = SETTINGS[key]
    declared = setting.declared
    valid = getattr(Given({key: value}).validated()[declared.owner], declared.name)
    return None if valid == setting.default else valid


def read_settings(source: str) -> tuple[dict[str, Any], list[str]]:
    """A config file's values, and notes about it. This waits for the network if `source` is an address."""
    notes: list[str] = []
    return read_config(source, notes.append), notes


def _is_shared(key: str) -> bool:
    return SETTINGS[key].declared.is_lasting


def _without_defaults(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


class Setup:
    def __init__(self, remembered: Remembered) -> None:
        self.remembered = remembered
        self.source = ""
        self.notes: list[str] = []  # for the user, who has yet to see them
        self._for_this_run: dict[str, Any] = {}  # None stands for the default
        self._named_at_start = ""
        remembered.shared = _without_defaults(self._usable(remembered.shared))

    @property
    def values(self) -> dict[str, Any]:
        """By key, with the model first."""
        is_its_model = self._named_at_start in ("", self.source)
        passing = {key: value for key, value in self._for_this_run.items() if is_its_model or _is_shared(key)}
        settings = {**self.remembered.shared, **self.remembered.models.get(self.source, {}), **passing}
        ordered = _without_defaults({key: settings.get(key) for key in SETTINGS})
        return {"model": [self.source], **ordered} if self.source else ordered

    def choose(self, source: str) -> None:
        self.source = source
        if source in self.remembered.models:
            self.remembered.models[source] = _without_defaults(self._usable(self.remembered.models[source]))

    def set(self, key: str, value: Any) -> None:
        """None resets it. A bad value raises UsageError and changes nothing."""
        valid = None if value is None else checked(key, value)
        self._for_this_run.pop(key, None)
        values = self.remembered.shared if _is_shared(key) else self.remembered.models.setdefault(self.source, {})
        values.pop(key, None)
        values |= {} if valid is None else {key: valid}

    def reset(self) -> None:
        """The model's own settings; the shared ones stay."""
        self.remembered.models.pop(self.source, None)
        self._for_this_run = {key: value for key, value in self._for_this_run.items() if _is_shared(key)}

    def start_with(self, given: Mapping[str, Any]) -> None:
        """Flags from the command line win, and are not remembered."""
        self._choose_from(given)
        self._for_this_run, self._named_at_start = self._usable(given), self.source

    def load(self, given: Mapping[str, Any], notes: Sequence[str]) -> None:
        """The file replaces its model's settings. Its shared ones, which may open the server, last for this run."""
        self.notes += notes
        self._choose_from(given)
        self.reset()
        for key, value in self._usable(given).items():
            if not _is_shared(key):
                self.set(key, value)
            elif key != "launch":  # most files leave it off, and the chat would then not open
                self._for_this_run[key] = value

    def save(self, path: str) -> Path:
        return write_config(path, Given(self.values).validated(), self.values, path.lower().endswith(".kcppt"))

    def remember(self) -> None:
        self.remembered.models = {source: values for source, values in self.remembered.models.items() if values}
        try:
            self.remembered.save()
        except OSError as error:
            raise KcppError(f"The settings cannot be remembered: {error.strerror} ({error.filename}).") from None

    def _choose_from(self, given: Mapping[str, Any]) -> None:
        if (
            isinstance(models := given.get("model"), list)
            and models
            and isinstance(source := models[0], str)
            and source
        ):
            self.choose(source if is_remote(source) else os.path.abspath(os.path.expanduser(source)))  # noqa: PTH100, PTH111

    def _usable(self, given: Mapping[str, Any]) -> dict[str, Any]:
        outcomes = (Outcome.IGNORED, Outcome.OTHER)
        if unsupported := [flag.names[0] for outcome in outcomes for flag in asked_for(outcome, given, set())]:
            self.notes.append(f"Left out, since this version does not support them: {', '.join(unsupported)}.")
        usable = {}
        for key in given.keys() & SETTINGS.keys():
            try:
                usable[key] = checked(key, given[key])
            except UsageError as error:
                self.notes.append(f"Left out {error}")
        return usable
