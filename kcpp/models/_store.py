"""The folder of downloaded and converted models.

A model file gets its final name only when it is whole, so its presence is the proof, and readers need no lock.
"""

import hashlib
import json
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from kcpp._files import write_whole
from kcpp._paths import data_folder
from kcpp.models._preferences import chosen_folder

# Of the layout and of every record. It is part of each folder's key too, so another version's files are never misread.
FORMAT = 1
_LOCK_POLL_SECONDS = 0.2


def models_folder() -> Path:
    return chosen_folder.get() or data_folder() / "models"


def key(*parts: object) -> str:
    """A short folder name that changes with any of `parts`."""
    return hashlib.sha256(json.dumps([FORMAT, *parts]).encode()).hexdigest()[:12]


def safe_name(name: str) -> str:
    """A name from elsewhere as one file name that every platform accepts."""
    return re.sub(r'[<>:"/\\|?*\x00-\x1f]', "_", name).strip(". ") or "model"


def read_record(path: Path) -> dict[str, Any] | None:
    """None for a record that is missing, damaged or of another format: all that is stored can be fetched again."""
    try:
        record = json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None
    return record if isinstance(record, dict) and record.get("format") == FORMAT else None


def write_record(path: Path, record: dict[str, Any]) -> None:
    write_whole(path, json.dumps({"format": FORMAT, **record}).encode())


@contextmanager
def locked(folder: Path, while_waiting: Callable[[], object]) -> Iterator[None]:
    """Create `folder` and be its only writer. The system frees the lock of a process that dies."""
    from filelock import FileLock, Timeout

    folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(folder / ".lock")
    while True:
        try:
            lock.acquire(timeout=_LOCK_POLL_SECONDS)
            break
        except Timeout:
            while_waiting()
    try:
        yield
    finally:
        lock.release()
