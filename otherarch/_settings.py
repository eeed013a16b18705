"""Reads a model's text and JSON files, however an editor saved them."""

import codecs
import json
import re
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from otherarch._errors import GET_IT_AGAIN, ConversionError

# Lists of this length are made before any weight is compared with it.
Size = Annotated[int, Field(gt=0, le=1 << 22)]
Positions = Annotated[int, Field(gt=0, lt=1 << 31)]
Layers = Annotated[int, Field(gt=0, le=4096)]


class Settings(BaseModel):
    """Part of a JSON file. Unknown keys are ignored, and null means the same as a missing key."""

    model_config = ConfigDict(allow_inf_nan=False, protected_namespaces=())

    @model_validator(mode="before")
    @classmethod
    def _drop_nulls(cls, data: Any) -> Any:
        return {key: value for key, value in data.items() if value is not None} if isinstance(data, dict) else data


S = TypeVar("S", bound=BaseModel)


def refuse_stand_in(name: str, start: bytes) -> None:
    """Name what a failed download leaves in a file's place, given the file's first bytes."""
    if not start:
        raise ConversionError(f"{name} is empty. {GET_IT_AGAIN}")
    if start.startswith(b"version https://git-lfs"):
        raise ConversionError(f"{name} is a Git LFS pointer, not the file itself. Run `git lfs pull` in its folder.")
    if start.lstrip().lower().startswith((b"<!doctype html", b"<html")):
        raise ConversionError(f"{name} is a web page, not the file itself. Save it with the page's download button.")


def read_text(path: Path) -> str:
    try:
        data = path.read_bytes()
    except FileNotFoundError:
        raise ConversionError(f"{path.name} is missing. Copy it here from the model's repository.") from None
    refuse_stand_in(path.name, data[:256])
    # Windows PowerShell writes UTF-16, and Notepad may add a byte-order mark.
    encoding = "utf-16" if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    try:
        # Jinja reads every line ending as "\n", so a checkout with CRLF must not change the prompt.
        return data.decode(encoding).replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        raise ConversionError(f"{path.name} is not UTF-8 text (at byte {error.start}). Save it as UTF-8.") from None


def read_json(path: Path, schema: type[S]) -> S:
    try:
        value = json.loads(text := read_text(path))
        if re.search(r"\\u[dD]", text):
            json.dumps(value, ensure_ascii=False).encode()  # raises for half of a surrogate pair
        return schema.model_validate(value)
    except json.JSONDecodeError as error:
        raise ConversionError(
            f"{path.name} is not valid JSON (line {error.lineno}, column {error.colno}: {error.msg}). "
            "Correct it, or download it again."
        ) from None
    except ValidationError as error:
        fault = error.errors()[0]
        where = ".".join(map(str, fault["loc"])) or "the top level"
        reason = "Input should be an object" if fault["type"] == "model_type" else fault["msg"]
        raise ConversionError(
            f"{path.name} is wrong at {where} ({reason}). Correct it, or download it again."
        ) from None
    except (RecursionError, ValueError):  # also Python's limits on nesting and on a number's digits
        raise ConversionError(f"{path.name} is damaged. {GET_IT_AGAIN}") from None


def read_optional_json(path: Path, schema: type[S]) -> S:
    return read_json(path, schema) if path.exists() else schema()
