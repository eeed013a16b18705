"""Shows and clears the disk cache. Its files are the engine's; only their names are known here."""

import contextlib
import os
from datetime import datetime
from pathlib import Path

from kcpp._errors import KcppError
from kcpp.cli.wording import counted, size

_WHOLE = ".kcppstate"
_PARTIAL = ".kcpppart"


def _files(folder: Path) -> dict[Path, os.stat_result]:
    """A running server may remove any of them meanwhile."""
    try:
        paths = [path for path in folder.iterdir() if path.suffix in (_WHOLE, _PARTIAL)]
    except FileNotFoundError:
        return {}
    except OSError as error:
        raise KcppError(f"Cannot read the disk cache in {folder}: {error.strerror}") from None
    files = {}
    for path in paths:
        with contextlib.suppress(FileNotFoundError):
            files[path] = path.stat()
    return files


def _total(files: dict[Path, os.stat_result]) -> str:
    whole = sum(path.suffix == _WHOLE for path in files)
    return f"{counted(whole, 'conversation')}, {size(sum(facts.st_size for facts in files.values()))}"


def cache_total(folder: Path) -> str:
    return _total(_files(folder))


def describe_cache(folder: Path) -> str:
    files = _files(folder)
    lines = [f"{folder}: {_total(files)}"]
    for path, facts in sorted(files.items(), key=lambda each: -each[1].st_mtime):
        last_used = datetime.fromtimestamp(facts.st_mtime).astimezone()
        lines.append(f"  {last_used:%Y-%m-%d %H:%M}  {size(facts.st_size):>8}  {path.name}")
    return "\n".join(lines)


def clear_cache(folder: Path) -> str:
    files = _files(folder)
    for path in files:
        try:
            path.unlink(missing_ok=True)
        except OSError as error:
            raise KcppError(f"Cannot remove {path}: {error.strerror}") from None
    return f"Removed {_total(files)} from {folder}"


def can_be_written(folder: Path) -> bool:
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    return nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)
