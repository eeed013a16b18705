"""The SQLite file. One thread does all the work on it, in the order that it was asked for, a transaction at a time."""

import asyncio
import contextlib
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from kcpp.stories.errors import StoreError
from kcpp.stories.schema import APPLICATION_ID, MIGRATIONS

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Db = sqlite3.Connection

_SECONDS_FOR_ANOTHER_PROCESS = 20


class Database:
    """The file is opened at its first use, so a server that is only an API never makes one."""

    def __init__(self, path: Path, migrations: Sequence[Sequence[str]] = MIGRATIONS) -> None:
        self.path = path
        self._migrations = migrations
        self._thread = ThreadPoolExecutor(1, "stories")
        self._db: Db | None = None

    async def read(
        self, work: Callable[Concatenate[Db, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await self._in_turn("DEFERRED", lambda db: work(db, *args, **kwargs))

    async def write(
        self, work: Callable[Concatenate[Db, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """All of `work` is on the disk when this returns, and none of it if this raises."""
        return await self._in_turn("IMMEDIATE", lambda db: work(db, *args, **kwargs))

    async def close(self) -> None:
        await asyncio.wrap_future(self._thread.submit(self._close))
        self._thread.shutdown()

    def _close(self) -> None:
        if self._db:
            self._db.close()

    async def _in_turn(self, mode: str, work: Callable[[Db], Result]) -> Result:
        return await asyncio.wrap_future(self._thread.submit(self._run, mode, work))

    def _run(self, mode: str, work: Callable[[Db], Result]) -> Result:
        try:
            db = self._db = self._db or self._open()
            with _transaction(db, mode):
                self._version_of(db)  # a newer kcpp may have started beside this one
                return work(db)
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (sqlite3.DatabaseError, OSError) as error:
            raise StoreError(f"Cannot use the stories in {self.path}: {error}") from None

    def _open(self) -> Db:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        if not self.path.exists():
            self.path.touch(0o600)
        db = sqlite3.connect(self.path, timeout=_SECONDS_FOR_ANOTHER_PROCESS, isolation_level=None)
        try:
            db.row_factory = sqlite3.Row
            if (version := self._version_of(db)) < len(self._migrations):
                self._migrate(db, version)
            for setting in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON"):
                db.execute(f"PRAGMA {setting}")
        except BaseException:
            db.close()
            raise
        return db

    def _version_of(self, db: Db) -> int:
        query = "SELECT *, EXISTS (SELECT 1 FROM sqlite_master) FROM pragma_user_version, pragma_application_id"
        version, application, has_tables = db.execute(query).fetchone()
        if has_tables and application != APPLICATION_ID:
            raise StoreError(f"{self.path} is another program's database. Move it away")
        if version > len(self._migrations):
            versions = f"format {version}; this one reads up to {len(self._migrations)}"
            raise StoreError(f"The stories in {self.path} were saved by a newer kcpp ({versions}). Update kcpp")
        return int(version)

    def _migrate(self, db: Db, version: int) -> None:
        if version:
            copy = self.path.with_suffix(f".version-{version}{self.path.suffix}")
            copy.touch(0o600)
            with contextlib.closing(sqlite3.connect(copy)) as backup:
                db.backup(backup)
        with _transaction(db, "IMMEDIATE"):
            for step in self._migrations[self._version_of(db) :]:
                for statement in step:
                    db.execute(statement)
            db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
            db.execute(f"PRAGMA user_version = {len(self._migrations)}")


@contextlib.contextmanager
def _transaction(db: Db, mode: str) -> Iterator[None]:
    db.execute(f"BEGIN {mode}")
    with db:
        yield
