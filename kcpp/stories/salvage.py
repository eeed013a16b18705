"""Fills a new database with all that can be read of a damaged one, and takes the rest from the backups."""

import contextlib
import sqlite3
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from kcpp._errors import KcppError
from kcpp.stories import backups, files, library, preferences, stories
from kcpp.stories.database import Db
from kcpp.stories.database_file import connect
from kcpp.stories.errors import SIGNS_OF_DAMAGE, UnreadableRowError
from kcpp.stories.formats import own
from kcpp.stories.formats.archive import Archive
from kcpp.stories.items import Item

Row = TypeVar("Row")

_NO_ROOM = (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)


@dataclass(frozen=True)
class _Recovered:
    whole: int
    from_backups: dict[str, int]  # by day
    lost: int
    was_listed: bool  # or else there may have been more than these
    with_gaps: int = 0

    @property
    def is_complete(self) -> bool:
        return self.was_listed and not self.lost and not self.from_backups

    def __str__(self) -> str:
        parts = [f"{self.whole} whole"]
        parts += [f"{count} as in the backup of {day}" for day, count in self.from_backups.items()]
        parts += [f"{self.with_gaps} with gaps"] if self.with_gaps else []
        parts += [f"{self.lost} not at all"] if self.lost else []
        return ", ".join(parts) + ("" if self.was_listed else "; there may have been more")


@contextlib.contextmanager
def _if_readable(fresh: Db) -> Iterator[None]:
    """The block is done whole or not at all."""
    fresh.execute("SAVEPOINT part")
    try:
        yield
    except (sqlite3.DatabaseError, UnreadableRowError, *SIGNS_OF_DAMAGE) as error:
        if getattr(error, "sqlite_errorcode", 0) in _NO_ROOM:
            raise
        fresh.execute("ROLLBACK TO part")
    fresh.execute("RELEASE part")


def _backups_in(folder: Path) -> Iterator[tuple[own.WornBackup, str]]:
    """The newest first, each with its day."""
    for path in backups.newest_first(folder):
        with contextlib.suppress(OSError, KcppError), path.open("rb") as file:
            yield own.WornBackup(Archive(file)), backups.day_of(path)


class _Table(Generic[Row]):
    """The rows that the damaged file is known to have had, and which of them the new one has by now."""

    def __init__(self, name: str, damaged: Db, fresh: Db, add: Callable[[Db, Row], object]) -> None:
        self._name, self._fresh, self._add = name, fresh, add
        self._ids: dict[str, None] = {}
        self._is_listed = False
        for way in ("", "NOT INDEXED"):  # either the index or the table may be the damaged one
            with contextlib.suppress(sqlite3.DatabaseError):
                self._ids.update((row[0], None) for row in damaged.execute(f"SELECT id FROM {name} {way}"))
                self._is_listed = True

    def copy(self, read: Callable[[Db, str], Row], *sources: Db) -> int:
        before = self._count()
        for source in sources:
            for each in self._missing():
                with _if_readable(self._fresh):
                    self._add(self._fresh, read(source, each))
        return self._count() - before

    def complete(self, folder: Path, rows_of: Callable[[own.WornBackup], Iterable[tuple[str, Row]]]) -> _Recovered:
        """From the backups, for as long as one may still have something to add."""
        whole, from_backups, knows_all = self._count(), Counter[str](), self._is_listed
        for backup, day in _backups_in(folder) if self._missing() or not knows_all else ():
            for row in (row for row_id, row in rows_of(backup) if self._wants(row_id)):
                with _if_readable(self._fresh):
                    self._add(self._fresh, row)
                    from_backups[day] += 1
            knows_all |= backup.is_whole
            if knows_all and not self._missing():
                break
        return _Recovered(whole, from_backups, len(self._missing()), self._is_listed)

    def _has(self, row_id: str) -> bool:
        return bool(self._fresh.execute(f"SELECT 1 FROM {self._name} WHERE id = ?", (row_id,)).fetchone())

    def _count(self) -> int:
        return int(self._fresh.execute(f"SELECT count(*) FROM {self._name}").fetchone()[0])

    def _missing(self) -> list[str]:
        return [each for each in self._ids if not self._has(each)]

    def _wants(self, row_id: str) -> bool:
        """Of a backup's row. What was deleted since is not wanted."""
        return (row_id in self._ids or not self._is_listed) and not self._has(row_id)


def _add_story(fresh: Db, whole: stories.WholeStory) -> None:
    """An attachment that is lost must not cost its story."""
    for attached in (whole.story.draft_files, *(node.files for node in whole.nodes)):
        kept = files.described(fresh, attached) if attached else {}
        attached[:] = [each for each in attached if each in kept]
    stories.add_whole(fresh, whole)


def _without_scores(db: Db, story_id: str) -> stories.WholeStory:
    return stories.whole(db, story_id, with_scores=False)


def _add_item(fresh: Db, item: Item) -> None:
    has_avatar = item.avatar and files.described(fresh, [item.avatar])
    library.put(fresh, item if has_avatar else item.model_copy(update={"avatar": None}))


@contextlib.contextmanager
def _without_indexes(path: Path) -> Iterator[Db]:
    """Another connection, since one that has met damage makes no more views."""
    with contextlib.closing(connect(path)) as plain:
        with contextlib.suppress(sqlite3.DatabaseError):
            for name in ("stories", "nodes", "items", "files"):
                plain.execute(f"CREATE TEMP VIEW {name} AS SELECT * FROM main.{name} NOT INDEXED")
        yield plain


def _salvage_preferences(damaged: Db, fresh: Db, backup_folder: Path) -> str:
    """Says what became of them, unless they are whole."""
    with _if_readable(fresh):
        preferences.change(fresh, preferences.all_of(damaged))
        return ""
    for backup, day in _backups_in(backup_folder):
        with _if_readable(fresh):
            preferences.change(fresh, backup.preferences)
            return f"The preferences are as in the backup of {day}"
    return "The preferences are lost"


def salvage(path: Path, damaged: Db, fresh: Db, backup_folder: Path) -> str:
    """Says how much came from where. Stories come last, since they refer to the rest."""
    with _without_indexes(path) as plain:
        (file_table := _Table("files", damaged, fresh, files.add)).copy(files.get, damaged, plain)
        attachments = file_table.complete(backup_folder, lambda backup: ((it.id, it) for it in backup.files()))

        (item_table := _Table("items", damaged, fresh, _add_item)).copy(library.get, damaged, plain)
        items = item_table.complete(backup_folder, lambda backup: ((it.id, it) for it in backup.items))

        (story_table := _Table("stories", damaged, fresh, _add_story)).copy(stories.whole, damaged)
        # A story's text is worth having without its scores.
        story_table.copy(_without_scores, damaged, plain)
        found = story_table.complete(backup_folder, lambda backup: ((it.story.id, it) for it in backup.stories()))
        plain.text_factory = lambda data: data.decode(errors="replace").replace("\0", "\ufffd")
        with_gaps = story_table.copy(_without_scores, plain)
        found = replace(found, with_gaps=with_gaps, lost=found.lost - with_gaps)
    others = {"Library items": items, "Attachments": attachments}
    said = [f"Stories recovered: {found}", *(f"{name}: {it}" for name, it in others.items() if not it.is_complete)]
    return ". ".join(filter(None, [*said, _salvage_preferences(damaged, fresh, backup_folder)]))
