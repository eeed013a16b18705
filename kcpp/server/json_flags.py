"""Flags whose value is JSON: in a file, written out on the command line, or embedded in a config file."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pydantic import BeforeValidator

from kcpp._bounded import JsonLimitError, load_json, read_small_file
from kcpp._errors import RequestError

EMBEDDED_JSON = BeforeValidator(lambda value: json.dumps(value) if isinstance(value, dict | list) else value)


def is_written_out(value: str) -> bool:
    # Unlike Path, os.path has an answer for a text that is too long to be a file's name.
    return value.lstrip().startswith(("{", "[")) and not os.path.isfile(value)  # noqa: PTH113


def _refuse_constant(word: str) -> None:
    raise ValueError(f"{word} is no JSON value")


def parse_json(data: str | bytes) -> Any:
    """Bytes may be UTF-8, UTF-16 or UTF-32, with or without a byte-order mark."""
    try:
        return load_json(data, parse_constant=_refuse_constant)
    except UnicodeDecodeError:
        raise RequestError("is not UTF-8; save it as UTF-8") from None
    except JsonLimitError as error:
        raise RequestError(str(error)) from None
    except ValueError as error:
        raise RequestError(f"is not valid JSON: {error}") from None


def read_json(value: str) -> Any:
    return parse_json(value if is_written_out(value) else read_small_file(Path(value).expanduser()))


@contextlib.contextmanager
def blaming(field: str, value: str) -> Iterator[None]:
    """Names the flag and its file in any error."""
    where = "the value" if is_written_out(value) else value
    try:
        yield
    except OSError as error:
        raise RequestError(f"{where}: {error.strerror}", field) from None
    except RequestError as error:
        raise RequestError(
            f"{where}{' ' if str(error).startswith(('is ', 'should ')) else ': '}{error}", field
        ) from None
