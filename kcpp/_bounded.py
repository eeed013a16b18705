"""Reads JSON and small files from outside, and refuses those that would take many times their worth in memory."""

import errno
import json
from array import array
from itertools import accumulate
from pathlib import Path
from typing import Any

DEEPEST_JSON = 200  # room for the deepest schema inside a request, and well within every reader's stack
MOST_JSON_VALUES = 4_000_000
MOST_JSON_KEYS = 1_000_000
LARGEST_SMALL_FILE = 64 << 20  # a config may embed a story

_CHUNK = 1 << 18
_BRACKETS = b"[{]}"
_AS_STEPS = bytes.maketrans(_BRACKETS, b"\x01\x01\xff\xff")
_NO_BRACKETS = bytes(set(range(256)) - set(_BRACKETS))


class JsonLimitError(ValueError):
    """Its text follows the name of what was read."""


def check_json_size(text: str) -> None:
    """Before it is parsed, since three bytes of JSON can become seventy of objects. The text need not be valid."""
    text = text.replace("\\\\", "").replace('\\"', "")
    in_string, depth, values, keys = False, 0, 0, 0
    for start in range(0, len(text), _CHUNK):
        runs = text[start : start + _CHUNK].split('"')
        structure = "".join(runs[in_string::2]).encode("ascii", "ignore")
        in_string ^= len(runs) % 2 == 0
        steps = array("b", structure.translate(_AS_STEPS, _NO_BRACKETS))
        if max(accumulate(steps, initial=depth)) > DEEPEST_JSON:
            raise JsonLimitError(f"is nested too deeply: more than {DEEPEST_JSON} levels")
        depth += sum(steps)
        if (values := values + structure.count(b",") + steps.count(1)) > MOST_JSON_VALUES:
            raise JsonLimitError(f"holds more than {MOST_JSON_VALUES:,} values")
        if (keys := keys + structure.count(b":")) > MOST_JSON_KEYS:
            raise JsonLimitError(f"holds more than {MOST_JSON_KEYS:,} keys")


def load_json(data: str | bytes, **options: Any) -> Any:
    """As json.loads, which raises ValueError too."""
    text = data if isinstance(data, str) else data.decode(json.detect_encoding(data), "surrogatepass")
    check_json_size(text)
    return json.loads(text, **options)


def read_small_file(path: Path) -> bytes:
    """Raises OSError, also for a model that was named in its place."""
    with path.open("rb") as file:
        data = file.read(LARGEST_SMALL_FILE + 1)
    if len(data) > LARGEST_SMALL_FILE:
        raise OSError(errno.EFBIG, f"is larger than {LARGEST_SMALL_FILE >> 20} MB", str(path))
    return data
