"""The file of --savedatafile: KoboldCpp's object of slots by number, with our version as one more key."""

import json
import tempfile
from pathlib import Path
from typing import Any

from filelock import FileLock

from kcpp._errors import RequestError
from kcpp._files import PRIVATE, write_whole
from kcpp.server.json_flags import parse_json

SLOTS = 12
_VERSION_KEY = "kcpp_version"
_VERSION = 1
_LOCK_SECONDS = 30

Slot = dict[str, Any]


class SaveFile:
    """Each call reads the file afresh, so several servers can share one. Raises OSError or RequestError."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def check(self) -> None:
        self._read()
        tempfile.TemporaryFile(dir=self.path.resolve().parent).close()

    def titles(self) -> list[str]:
        slots = map(self._read().get, map(str, range(SLOTS)))
        # Clients take an empty title for an empty slot, and would save over it.
        return [str(slot.get("title") or "Untitled Save") if slot else "" for slot in slots]

    def load(self, number: int) -> Slot | None:
        return self._read().get(str(number)) or None

    def save(self, number: int, slot: Slot | None) -> None:
        """None erases. Keys that kcpp does not know stay in the file."""
        target = self.path.resolve()
        with FileLock(f"{target}.lock", timeout=_LOCK_SECONDS):
            content = self._read() | {_VERSION_KEY: _VERSION, str(number): slot}
            if slot is None:
                del content[str(number)]
            write_whole(target, json.dumps(content).encode(), None if target.exists() else PRIVATE)

    def _read(self) -> dict[str, Any]:
        try:
            data = self.path.read_bytes()
        except FileNotFoundError:
            return {}
        content = parse_json(data) if data.strip() else {}
        if not isinstance(content, dict):
            raise RequestError("is no save file: it should be a JSON object")
        if (version := content.get(_VERSION_KEY, _VERSION)) != _VERSION:
            raise RequestError(f"is of version {version}, and this kcpp reads version {_VERSION}; update kcpp")
        if content and _VERSION_KEY not in content and not any(map(str.isdecimal, content)):
            raise RequestError("is no save file: its keys should be slot numbers")
        for number in range(SLOTS):
            if (slot := content.get(str(number))) and not (isinstance(slot, dict) and "data" in slot):
                raise RequestError(f"slot {number} should be an object with `title`, `format` and `data`")
        return content
