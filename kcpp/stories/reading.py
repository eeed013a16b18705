"""Turns bytes from outside into text, JSON and records, or says why they are none."""

import json
import math
import re
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from kcpp._errors import RequestError

Json = dict[str, Any]
Record = TypeVar("Record", bound=BaseModel)

_DEEPEST = 64
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0e-\x19]")
_ESCAPED_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def text_in(data: bytes) -> str:
    """UTF-8, UTF-16 or UTF-32, with any line ends."""
    try:
        text = data.decode(json.detect_encoding(data))
    except UnicodeDecodeError:
        raise RequestError("it is not text in UTF-8 or UTF-16. If it is text, save it as UTF-8") from None
    if _CONTROL_CHARACTER.search(text):
        raise RequestError("it holds binary data, not text")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def json_in(text: str) -> Any:
    """Half of a surrogate pair, which a browser leaves when it cuts an emoji in two, becomes U+FFFD."""
    try:
        value = json.loads(text, strict=False, parse_constant=_finite, parse_float=_finite)
        _check_depth(value)
        if _ESCAPED_SURROGATE.search(text):
            units = json.dumps(value, ensure_ascii=False).encode("utf-16-le", "surrogatepass")
            value = json.loads(units.decode("utf-16-le", "replace"))
    except RecursionError:
        raise RequestError("its JSON is nested too deeply") from None
    except ValueError as error:
        raise RequestError(f"it is not valid JSON: {error}") from None
    return value


def _finite(number: str) -> float | None:
    return value if math.isfinite(value := float(number)) else None


def _check_depth(value: Any) -> None:
    """What is stored must not be deeper than any later reader of it allows."""
    level = [value]
    for _ in range(_DEEPEST):
        holders = (each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list))
        if not (level := [each for holder in holders for each in holder]):
            return
    raise RecursionError


def parse(kind: type[Record], given: Any) -> Record:
    try:
        return kind.model_validate(given)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ").replace("Input should", "should")
        plainer = {"model_type": "should be an object", "missing": "is missing", "extra_forbidden": "is not known"}
        raise RequestError(plainer.get(first["type"], problem), ".".join(map(str, first["loc"])) or None) from None


def compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
