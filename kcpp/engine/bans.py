"""Ban lists: an entry's forms, and the files that hold lists."""

import codecs
import functools
import json
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from kcpp._bounded import load_json, read_small_file
from kcpp._errors import RequestError
from kcpp._paths import resource_folder


class Ban(BaseModel):
    """An entry with options. A plain string is the same as one with `phrase` alone."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    phrase: str | None = None
    pattern: str | None = None
    whole_word: bool = False
    keep: float = Field(0, ge=0, le=1)

    @model_validator(mode="after")
    def _has_one_text(self) -> Self:
        if (self.phrase is None) == (self.pattern is None):
            raise ValueError("should have either `phrase` or `pattern`")
        return self


def text_of(entry: str | Ban) -> str:
    return entry if isinstance(entry, str) else entry.phrase or entry.pattern or ""


def ban_entries(items: list[Any]) -> list[str | Ban]:
    """Raises ValueError, naming the entry."""
    return [item if isinstance(item, str | Ban) else _entry(index, item) for index, item in enumerate(items, 1)]


def _entry(index: int, item: Any) -> Ban:
    if not isinstance(item, dict):
        raise ValueError(f'entry {index} should be a string, or an object like {{"phrase": "..."}}')
    try:
        return Ban.model_validate(item)
    except ValidationError as error:
        first = error.errors()[0]
        problem = first["msg"].removeprefix("Value error, ")
        raise ValueError(": ".join([f"entry {index}", *map(str, first["loc"]), problem])) from None


def read_ban_file(path: Path) -> list[str | Ban]:
    """A JSON list of entries, or a phrase on each line. Blank lines and those that start with "# " are skipped."""
    try:
        text = _decode(read_small_file(path))
        items = _json_list_in(text, required=path.suffix.lower() == ".json")
        if items is not None:
            return ban_entries(items)
    except OSError as error:
        raise RequestError(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise RequestError(f"{path}: {error}") from None
    # Text pasted from a web page has no-break spaces, which a model does not write.
    lines = (" ".join(line.split()) for line in text.splitlines())
    return [line for line in lines if line and not f"{line} ".startswith("# ")]


def _decode(data: bytes) -> str:
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"line {line} is not UTF-8; save the file as UTF-8") from None
    if "\0" in text:
        raise ValueError("this is not a text file; save it as UTF-8")
    return text


def _json_list_in(text: str, required: bool) -> list[Any] | None:
    # A phrase such as "[OOC]" can open a plain list, but none opens with a bracket and then a quote or a brace.
    if not required and not "".join(text[:200].split()).startswith(('["', "[{", "[]", '{"')):
        return None
    try:
        items = load_json(text)
    except json.JSONDecodeError as error:
        raise ValueError(f"not valid JSON: {error}") from None
    if not isinstance(items, list):
        raise ValueError("the JSON should be a list of phrases")
    return items


@functools.cache
def cliches() -> tuple[Ban, ...]:
    phrases = read_ban_file(resource_folder() / "cliches.txt")
    return tuple(Ban(phrase=text_of(phrase), whole_word=True) for phrase in phrases)
