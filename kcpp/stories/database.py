"""The stories' database. One thread does all the work on it, in the order asked for, a transaction at a time."""

import asyncio
import contextlib
import json
import sqlite3
import sys
import zlib
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Concatenate, ParamSpec, TypeVar

from kcpp._files import name_aside
from kcpp.stories import database_file as file
from kcpp.stories.errors import DamagedError, StoreError, UnreadableRowError
from kcpp.stories.schema import MIGRATIONS

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")
Db = sqlite3.Connection


class Database:
    """The file is opened at its first use, so a server that is only an API never makes one."""

    def __init__(self, path: Path, migrations: file.Migrations = MIGRATIONS) -> None:
        self.path = path
        self._migrations = migrations
        self._thread = ThreadPoolExecutor(1, "stories")
        self._db: Db | None = None
        self._identity: file.Identity = None
        self._log_identity: file.Identity = None
        self._kept_aside: list[Path] = []
        self.began_empty = False
        self.on_replaced: Callable[[Path], None] = lambda _kept: None

    async def read(
        self, work: Callable[Concatenate[Db, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        return await self._in_turn(lambda: self._run("DEFERRED", lambda db: work(db, *args, **kwargs)))

    async def write(
        self, work: Callable[Concatenate[Db, Arguments], Result], *args: Arguments.args, **kwargs: Arguments.kwargs
    ) -> Result:
        """All of `work` is on the disk when this returns, and none of it if this raises."""
        return await self._in_turn(lambda: self._run("IMMEDIATE", lambda db: work(db, *args, **kwargs)))

    async def mend(self, damage: DamagedError, salvage: Callable[[Db, Db], Result]) -> tuple[Path, Result] | None:
        """Keeps a copy of the damaged file, and has `salvage` fill a new one from it. Gives the copy's path too.

        None if another file has taken its place meanwhile.
        """
        return await self._in_turn(lambda: self._mend(damage, salvage))

    async def close(self) -> None:
        await self._in_turn(self._close_for_good)
        self._thread.shutdown()

    async def _in_turn(self, work: Callable[[], Result]) -> Result:
        def run() -> Result:
            with self._naming_faults():
                return work()

        try:
            return await asyncio.wrap_future(self._thread.submit(run))
        finally:
            while self._kept_aside:
                self.on_replaced(self._kept_aside.pop())

    @contextlib.contextmanager
    def _naming_faults(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
            raise
        except (UnreadableRowError, zlib.error, json.JSONDecodeError):
            raise DamagedError(f"{self.path} is damaged (a row cannot be read)", self._identity) from None
        except (sqlite3.DatabaseError, OSError) as error:
            # The second of these goes on to quote the story.
            said = next((each for each in ("malformed JSON", "Could not decode") if str(error).startswith(each)), "")
            if file.is_damage(error) or said:
                raise DamagedError(f"{self.path} is damaged ({said or error})", self._identity) from None
            cause = error.strerror if isinstance(error, OSError) and error.strerror else error
            raise StoreError(f"Cannot use the stories in {self.path}: {cause}") from None

    def _close(self) -> None:
        if self._db:
            self._db.close()
        self._db = None

    def _close_for_good(self) -> None:
        if self._db and file.identity(self.path) not in (self._identity, None):
            with file.locked(self.path):
                self._save_what_has_no_name(self._db)
        self._close()

    def _save_what_has_no_name(self, db: Db) -> None:
        """The open file was removed, or another was put in its place. This connection may be all that is left of it."""
        if not file.identity(self.path):
            file.put_in_place(self.path, db.backup)
            return
        try:
            file.put_in_place(aside := name_aside(self.path, "replaced"), db.backup)
            self._kept_aside.append(aside)
        except sqlite3.DatabaseError as error:
            if not file.is_damage(error):  # or else another kcpp has mended it, and kept a copy
                raise
        if file.log_identity(self.path) == self._log_identity:
            file.remove_log(self.path)

    def _run(self, mode: str, work: Callable[[Db], Result]) -> Result:
        while True:
            with file.transaction(db := self._connection(), mode):
                if file.identity(self.path) == self._identity:  # another kcpp may have mended it while this waited
                    file.version_of(db, self.path, self._migrations)  # or a newer one have migrated it
                    return work(db)

    def _connection(self) -> Db:
        if self._db and file.identity(self.path) == self._identity:
            return self._db
        with file.locked(self.path):
            if self._db:
                self._save_what_has_no_name(self._db)
            self._close()
            self.began_empty |= not (self.path.exists() and self.path.stat().st_size)
            self._identity = self._file_to_open()
            self._db = file.open_current(self.path, self._identity, self._migrations)
            self._log_identity = file.log_identity(self.path)
            return self._db

    def _file_to_open(self) -> file.Identity:
        file.create_if_missing(self.path)
        return file.identity(self.path)

    def _mend(self, damage: DamagedError, salvage: Callable[[Db, Db], Result]) -> tuple[Path, Result] | None:
        outcome: list[Result] = []

        def fill(fresh: Db) -> None:
            file.migrate(fresh, self.path, self._migrations)
            with file.transaction(fresh, "IMMEDIATE"):
                outcome.append(salvage(damaged, fresh))
            if sys.platform == "win32":  # where an open file cannot be replaced
                damaged.close()

        with file.locked(self.path):
            if file.identity(self.path) != damage.file:
                return None
            aside = file.copy_aside(self.path)
            self._close()
            with contextlib.closing(file.connect(self.path)) as damaged:
                # The first lets SQLite read a file that is cut short. The second holds off other writers to the end.
                for statement in ("PRAGMA writable_schema = ON", "BEGIN IMMEDIATE"):
                    with contextlib.suppress(sqlite3.DatabaseError):
                        damaged.execute(statement)
                file.put_in_place(self.path, fill)
        return aside, outcome[0]


class SpareDatabase(Database):
    """A second connection, for long reads. A file that was removed or replaced is for the first to deal with."""

    def __init__(self, first: Database) -> None:
        super().__init__(first.path, first._migrations)
        self._first = first

    def _save_what_has_no_name(self, db: Db) -> None:
        pass

    def _file_to_open(self) -> file.Identity:
        return self._first._identity if self._first._db else file.identity(self.path)
