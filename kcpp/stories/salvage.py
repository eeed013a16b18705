"""Fills a new database with all that can be read of a damaged one, and takes the rest from the backups."""

import contextlib
import sqlite3
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from kcpp._errors import KcppError
from kcpp.stories import backups, files, library, preferences, stories
from kcpp.stories.database import Db
from kcpp.stories.database_file import connect
from kcpp.stories.errors import SIGNS_OF_DAMAGE
from kcpp.stories.formats import own
from kcpp.stories.formats.archive import Archive
from kcpp.stories.items import Item

_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


@dataclass(frozen=True)
class Salvaged:
    whole: int
    from_backups: dict[str, int]  # by day
    lost: int
    was_listed: bool  # or else there may have been more stories than these

    def __str__(self) -> str:
        parts = [f"{self.whole} whole"]
        parts += [f"{count} as in the backup of {day}" for day, count in self.from_backups.items() if count]
        parts += [f"{self.lost} not at all"] if self.lost else []
        return f"Stories recovered: {', '.join(parts)}{'' if self.was_listed else '; there may have been more'}"


@contextlib.contextmanager
def _if_readable(fresh: Db) -> Iterator[None]:
    """The block is done whole or not at all."""
    fresh.execute("SAVEPOINT part")
    try:
        yield
    except (sqlite3.DatabaseError, *SIGNS_OF_DAMAGE) as error:
        if getattr(error, "sqlite_errorcode", 0) in _NO_ROOM:
            raise
        fresh.execute("ROLLBACK TO part")
    fresh.execute("RELEASE part")


class _Table:
    """The rows that the damaged file is known to have had, and which of them the new one has by now."""

    def __init__(self, name: str, damaged: Db, fresh: Db) -> None:
        self._name, self._fresh = name, fresh
        self._ids: dict[str, None] = {}
        self.is_listed = False
        for way in ("", "NOT INDEXED"):  # either the index or the table may be the damaged one
            with contextlib.suppress(sqlite3.DatabaseError):
                self._ids.update((row[0], None) for row in damaged.execute(f"SELECT id FROM {name} {way}"))
                self.is_listed = True

    def _has(self, row_id: str) -> bool:
        return bool(self._fresh.execute(f"SELECT 1 FROM {self._name} WHERE id = ?", (row_id,)).fetchone())

    def count(self) -> int:
        return int(self._fresh.execute(f"SELECT count(*) FROM {self._name}").fetchone()[0])

    def missing(self) -> list[str]:
        return [each for each in self._ids if not self._has(each)]

    def wants(self, row_id: str) -> bool:
        """Of a backup's row. What was deleted since is not wanted."""
        return (row_id in self._ids or not self.is_listed) and not self._has(row_id)

    def copy(self, add: Callable[[str], object]) -> None:
        for each in self.missing():
            with _if_readable(self._fresh):
                add(each)


def _add_story(fresh: Db, whole: stories.WholeStory) -> None:
    """An attachment that is lost must not cost its story."""
    for attached in (whole.story.draft_files, *(node.files for node in whole.nodes)):
        attached[:] = attached and files.described(fresh, attached)
    stories.add_whole(fresh, whole)


def _add_item(fresh: Db, item: Item) -> None:
    has_avatar = item.avatar and files.described(fresh, [item.avatar])
    library.put(fresh, item if has_avatar else item.model_copy(update={"avatar": None}))


@contextlib.contextmanager
def _without_indexes(path: Path) -> Iterator[Db]:
    """Another connection, since one that has met damage makes no more views."""
    with contextlib.closing(connect(path)) as plain:
        with contextlib.suppress(sqlite3.DatabaseError):
            for name in ("stories", "nodes"):
                plain.execute(f"CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} NOT INDEXED")
        yield plain


def _backups_for(table: _Table, folder: Path) -> Iterator[tuple[own.WornBackup, str]]:
    """The newest first, for as long as one may still have something to add."""
    has_read_one_whole = False
    for path in backups.newest_first(folder):
        if not table.missing() and (table.is_listed or has_read_one_whole):
            return
        with contextlib.suppress(OSError, KcppError), path.open("rb") as file:
            yield (backup := own.WornBackup(Archive(file))), backups.day_of(path)
            has_read_one_whole |= backup.is_whole


def salvage(path: Path, damaged: Db, fresh: Db, backup_folder: Path) -> Salvaged:
    (table := _Table("files", damaged, fresh)).copy(lambda each: files.add(fresh, files.get(damaged, each)))
    for backup, _ in _backups_for(table, backup_folder):
        for file in (each for each in backup.files() if table.wants(each.id)):
            files.add(fresh, file)

    (table := _Table("items", damaged, fresh)).copy(lambda each: _add_item(fresh, library.get(damaged, each)))
    for backup, _ in _backups_for(table, backup_folder):
        for item in (each for each in backup.items if table.wants(each.id)):
            _add_item(fresh, item)

    with _if_readable(fresh):
        preferences.change(fresh, preferences.all_of(damaged))

    (table := _Table("stories", damaged, fresh)).copy(lambda each: _add_story(fresh, stories.whole(damaged, each)))
    # A story's text is worth having without its scores, and may lie whole behind a damaged index.
    table.copy(lambda each: _add_story(fresh, stories.whole(damaged, each, with_scores=False)))
    with _without_indexes(path) as plain:
        table.copy(lambda each: _add_story(fresh, stories.whole(plain, each, with_scores=False)))
    whole, from_backups = table.count(), {}
    for backup, day in _backups_for(table, backup_folder):
        before = table.count()
        for story in (each for each in backup.stories() if table.wants(each.story.id)):
            with _if_readable(fresh):
                _add_story(fresh, story)
        from_backups[day] = table.count() - before
        preferences.change(fresh, preferences.all_of(fresh) or backup.preferences)
    return Salvaged(whole, from_backups, len(table.missing()), table.is_listed)
