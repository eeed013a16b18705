"""Writes files so that no crash, power cut or full disk costs what was there."""

import contextlib
import itertools
import os
import secrets
import stat
import time
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

PRIVATE = 0o600

_SECONDS_UNTIL_ABANDONED = 86400


@contextlib.contextmanager
def replacing(path: Path, mode: int | None = None) -> Iterator[BinaryIO]:
    """The file has all of its old content until the block ends, and then all of the new, on the disk.

    A link stays a link. With no `mode`, a file keeps the one that it has. An OSError names `path`.
    """
    target = path.resolve()
    partial = partial_beside(target)
    try:
        if mode is None and target.exists():
            mode = stat.S_IMODE(target.stat().st_mode)
        with open(partial, "xb", opener=lambda name, flags: os.open(name, flags, mode or 0o666)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if mode is not None:
            with contextlib.suppress(OSError):  # as on FAT
                partial.chmod(mode)
        move_for_good(partial, target)
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from None
    finally:
        with contextlib.suppress(OSError):
            partial.unlink()


def write_whole(path: Path, data: bytes | bytearray, mode: int | None = None) -> None:
    with replacing(path, mode) as file:
        file.write(data)


def partial_beside(path: Path) -> Path:
    """An unused name. Those that killed processes left there are cleared."""
    with contextlib.suppress(OSError):
        for left in path.parent.glob(".kcpp-*.partial*"):
            if time.time() - left.stat().st_mtime > _SECONDS_UNTIL_ABANDONED:
                left.unlink()
    return path.parent / f".kcpp-{secrets.token_hex(8)}.partial"


def move_for_good(source: Path, target: Path) -> None:
    source.replace(target)
    with contextlib.suppress(OSError):  # Windows cannot open a folder
        folder = os.open(target.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def name_aside(path: Path, label: str) -> Path:
    """NAME.label.SUFFIX, or NAME.label-2.SUFFIX and so on if that is taken."""
    names = (f"{path.stem}.{label}{f'-{number}' * (number > 1)}{path.suffix}" for number in itertools.count(1))
    return next(aside for name in names if not os.path.lexists(aside := path.with_name(name)))
