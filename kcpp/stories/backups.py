"""Automatic backups: one zip for each day of use, in the form that the app imports."""

import datetime
import shutil
import time
from pathlib import Path

from kcpp._files import PRIVATE, name_aside, replacing
from kcpp.stories.database import Db
from kcpp.stories.errors import SIGNS_OF_DAMAGE, UnreadableRowError
from kcpp.stories.formats import own

SECONDS_BETWEEN = 3600

_DAYS_KEPT = 7
_MONTHS_KEPT = 6


def newest_first(folder: Path) -> list[Path]:
    return sorted(folder.glob("stories-????-??-??.zip"), reverse=True)


def day_of(backup: Path) -> str:
    return backup.stem.removeprefix("stories-")


def back_up_if_due(db: Db, folder: Path, today: datetime.date | None = None) -> None:
    """Today's is written anew each hour. An empty store makes none, so it pushes out none."""
    path = folder / f"stories-{today or datetime.date.today()}.zip"
    if path.exists() and 0 <= time.time() - path.stat().st_mtime < SECONDS_BETWEEN:
        return
    if not db.execute("SELECT EXISTS (SELECT 1 FROM stories) OR EXISTS (SELECT 1 FROM items)").fetchone()[0]:
        return
    folder.mkdir(0o700, exist_ok=True)
    with replacing(path, PRIVATE) as file:
        try:
            own.write_backup(db, file)
        except SIGNS_OF_DAMAGE as error:
            raise UnreadableRowError from error
    _remove_old(newest_first(folder))


def keep_newest(folder: Path) -> Path | None:
    """For when the store has lost something: under this copy's name it is neither renewed nor removed."""
    for newest in newest_first(folder)[:1]:
        with newest.open("rb") as source, replacing(kept := name_aside(newest, "kept"), PRIVATE) as copy:
            shutil.copyfileobj(source, copy)
        return kept
    return None


def _remove_old(backups: list[Path]) -> None:
    first_of_month = {day_of(each)[: len("2000-01")]: each for each in backups}
    for each in set(backups[_DAYS_KEPT:]) - set(list(first_of_month.values())[:_MONTHS_KEPT]):
        each.unlink(missing_ok=True)
