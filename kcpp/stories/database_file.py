"""Opens the SQLite file, brings it up to date, and puts another in its place. Callers hold `locked`."""

import contextlib
import os
import shutil
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock

from kcpp._files import PRIVATE, move_for_good, name_aside, partial_beside, replacing
from kcpp.stories.errors import StoreError
from kcpp.stories.schema import APPLICATION_ID

Db = sqlite3.Connection
Migrations = Sequence[Sequence[str]]
Identity = tuple[int, int] | None

_SECONDS_FOR_ANOTHER_PROCESS = 20


@contextlib.contextmanager
def locked(path: Path) -> Iterator[None]:
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock"), timeout=_SECONDS_FOR_ANOTHER_PROCESS):
        yield


@contextlib.contextmanager
def transaction(db: Db, mode: str) -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    with db:
        yield


def identity(path: Path) -> Identity:
    try:
        facts = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return facts.st_dev, facts.st_ino


def connect(path: Path) -> Db:
    """Never makes the file: an empty one would take the place of one that has just been removed."""
    address = f"file:{quote(os.fsencode(path), safe='')}?mode=rw"
    db = sqlite3.connect(address, uri=True, timeout=_SECONDS_FOR_ANOTHER_PROCESS, isolation_level=None)
    db.row_factory = sqlite3.Row
    return db


def create_if_missing(path: Path) -> None:
    if not path.exists():
        remove_log(path)
        path.touch(PRIVATE)


def _expect(path: Path, expected: Identity) -> None:
    if identity(path) != expected:
        raise StoreError(f"{path} has just been removed or replaced")


def open_current(path: Path, expected: Identity, migrations: Migrations) -> Db:
    with contextlib.ExitStack() as on_failure:
        try:
            on_failure.callback((db := connect(path)).close)
            _expect(path, expected)  # before the first read, which would apply the log to another file
            _make_ready(db, path, migrations)
        except sqlite3.DatabaseError:
            _expect(path, expected)  # SQLite blames the disk for that
            raise
        on_failure.pop_all()
    return db


def _make_ready(db: Db, path: Path, migrations: Migrations) -> None:
    if (version := version_of(db, path, migrations)) < len(migrations):
        if version:
            put_in_place(name_aside(path, f"version-{version}"), db.backup)
        migrate(db, path, migrations)
    for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
        db.execute(f"PRAGMA {setting}")
    version_of(db, path, migrations)  # the log's files are made by the first read


def version_of(db: Db, path: Path, migrations: Migrations) -> int:
    query = "SELECT *, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
    version, application, has_tables = db.execute(query).fetchone()
    if has_tables and application != APPLICATION_ID:
        raise StoreError(f"{path} is another program's database. Move it away")
    if version > len(migrations):
        versions = f"format {version}; this one reads up to {len(migrations)}"
        raise StoreError(f"The stories in {path} were saved by a newer kcpp ({versions}). Update kcpp")
    return int(version)


def migrate(db: Db, path: Path, migrations: Migrations) -> None:
    with transaction(db, "IMMEDIATE"):
        for step in migrations[version_of(db, path, migrations) :]:
            for statement in step:
                db.execute(statement)
        db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
        db.execute(f"PRAGMA user_version = {len(migrations)}")


def _with(path: Path, ending: str) -> Path:
    return path.with_name(path.name + ending)


def log_identity(path: Path) -> Identity:
    return identity(_with(path, "-wal"))


def remove_log(path: Path) -> None:
    """SQLite would apply it to any file of that name."""
    for ending in ("-wal", "-shm"):
        _with(path, ending).unlink(missing_ok=True)


def is_damage(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def copy_aside(path: Path) -> Path:
    """Byte for byte, with the log that holds its newest changes."""
    aside = name_aside(path, "damaged")
    for ending in ("-wal", ""):
        if _with(path, ending).exists():
            with _with(path, ending).open("rb") as source, replacing(_with(aside, ending), PRIVATE) as copy:
                shutil.copyfileobj(source, copy)
    return aside


def put_in_place(path: Path, fill: Callable[[Db], None]) -> None:
    """`fill` gets an empty database. Nothing at `path` changes unless it succeeds."""
    partial = partial_beside(path)
    try:
        partial.touch(PRIVATE)
        with contextlib.closing(connect(partial)) as db:
            fill(db)
        remove_log(path)
        move_for_good(partial, path)
    finally:
        partial.unlink(missing_ok=True)
