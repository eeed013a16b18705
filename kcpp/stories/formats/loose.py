"""Reads the fields of other programs' files, which spell one thing in several ways and write null for nothing."""

import contextlib
import math
from typing import Any

from kcpp._errors import RequestError
from kcpp.stories.reading import Json


class Fields:
    """What has not been taken stays in `rest`."""

    def __init__(self, given: Any, what: str) -> None:
        if not isinstance(given, dict | None):
            raise RequestError(f"{what} should be an object")
        self.rest: Json = dict(given or {})
        self._what = what

    def take(self, *names: str) -> Any:
        """The first that is given."""
        values = [self.rest.pop(name, None) for name in names]
        return next((value for value in values if value not in (None, "")), None)

    def text(self, *names: str) -> str:
        value = self.take(*names)
        if isinstance(value, list | dict):
            raise RequestError(f"`{names[0]}` of {self._what} should be text")
        return "" if value is None else str(value).replace("\r\n", "\n")

    def texts(self, *names: str, separator: str | None = ",") -> list[str]:
        value = self.take(*names)
        if isinstance(value, str):
            value = [each.strip() for each in value.split(separator)] if separator else [value]
        if not isinstance(value, list | None) or any(isinstance(each, list | dict) for each in value or ()):
            raise RequestError(f"`{names[0]}` of {self._what} should be a list of texts")
        return [str(each).replace("\r\n", "\n") for each in value or () if each not in (None, "")]

    def number(self, *names: str) -> int | float | None:
        if (value := self.take(*names)) is None:
            return None
        with contextlib.suppress(TypeError, ValueError, OverflowError):
            if math.isfinite(number := float(value)):
                return int(number) if number.is_integer() else number
        raise RequestError(f"`{names[0]}` of {self._what} should be a number")

    def count(self, *names: str) -> int | None:
        number = self.number(*names)
        return None if number is None or number < 0 else int(number)

    def switch(self, *names: str, default: bool = False) -> bool:
        value = self.take(*names)
        return default if value is None else str(value).lower() not in ("false", "0")

    def inner(self, name: str) -> "Fields":
        return Fields(self.take(name) or None, f"`{name}` of {self._what}")


def members(value: Any, what: str) -> list[Any]:
    """Of a list, or of an object that stands for one."""
    if not isinstance(value, list | dict | None):
        raise RequestError(f"{what} should be a list")
    return list(value.values() if isinstance(value, dict) else value or ())
