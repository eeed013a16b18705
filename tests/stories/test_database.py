"""The file's version, its migrations and its failures."""

import asyncio
import contextlib
import sqlite3
from pathlib import Path

import pytest

from kcpp.stories import database_file, preferences
from kcpp.stories.database import Database, SpareDatabase
from kcpp.stories.errors import StoreError
from kcpp.stories.schema import MIGRATIONS

NEXT = [*MIGRATIONS, ["ALTER TABLE preferences ADD COLUMN colour TEXT"]]


def use(path, migrations=MIGRATIONS, **given):
    async def work():
        database = Database(path, migrations)
        try:
            return await database.write(preferences.change if given else lambda db, _: preferences.all_of(db), given)
        finally:
            await database.close()

    return asyncio.run(work())


def version_of(path):
    with contextlib.closing(sqlite3.connect(path)) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


@pytest.fixture
def path(tmp_path):
    use(tmp_path / "new folder" / "stories.sqlite", theme="dark")
    return tmp_path / "new folder" / "stories.sqlite"


def test_a_migration_keeps_the_data_and_a_copy_from_before(path):
    assert use(path, NEXT) == {"theme": "dark"}
    copy = path.with_name(f"stories.version-{len(MIGRATIONS)}.sqlite")
    assert (version_of(path), version_of(copy), use(copy)) == (len(NEXT), len(MIGRATIONS), {"theme": "dark"})


def test_a_migration_that_fails_changes_nothing(path):
    with pytest.raises(StoreError, match="nonesuch"):
        use(path, [*MIGRATIONS, ["DELETE FROM preferences", "DROP TABLE nonesuch"]])
    assert (version_of(path), use(path)) == (len(MIGRATIONS), {"theme": "dark"})


def test_a_newer_version_is_refused_untouched(path):
    use(path, NEXT)
    before = path.read_bytes()
    with pytest.raises(StoreError, match="saved by a newer kcpp"):
        use(path, theme="light")
    assert path.read_bytes() == before


def test_another_file_of_that_name_is_left_alone(tmp_path):
    (text := tmp_path / "text").write_text("Not a database, but someone's notes. " * 9)
    with contextlib.closing(sqlite3.connect(foreign := tmp_path / "foreign")) as db:
        db.execute("CREATE TABLE recipes (name)")
    for path, reason in ((text, "not a database"), (foreign, "another program's")):
        before = path.read_bytes()
        with pytest.raises(StoreError, match=reason):
            use(path)
        assert path.read_bytes() == before


@pytest.fixture
def just_before(monkeypatch):
    def arrange(step, fault):
        def once(*args):
            monkeypatch.setattr(database_file, step, real)
            fault()
            return real(*args)

        real = getattr(database_file, step)
        monkeypatch.setattr(database_file, step, once)

    return arrange


@pytest.mark.parametrize("step", ["open_current", "connect", "version_of"])
@pytest.mark.parametrize("is_replaced", [False, True], ids=["removed", "replaced"])
def test_a_file_that_goes_while_the_spare_opens_it_is_left_to_the_first(path, tmp_path, just_before, step, is_replaced):
    async def work():
        await (first := Database(path)).write(preferences.change, {"theme": "light"})
        just_before(step, lambda: (other.rename if is_replaced else Path.unlink)(path))
        with pytest.raises(StoreError, match="removed or replaced"):
            await (spare := SpareDatabase(first)).read(preferences.all_of)
        await spare.close()
        await first.read(preferences.all_of)
        await first.close()

    use(other := tmp_path / "other.sqlite", theme="other")
    asyncio.run(work())
    assert use(path) == {"theme": "other" if is_replaced else "light"}


def test_a_file_that_is_removed_as_it_is_opened_comes_back(path, monkeypatch):
    def open_and_remove(*args):
        monkeypatch.undo()
        db = database_file.open_current(*args)
        path.unlink()
        return db

    monkeypatch.setattr(database_file, "open_current", open_and_remove)
    use(path, font="serif")
    assert use(path) == {"theme": "dark", "font": "serif"}


def test_the_folder_may_have_any_name(tmp_path):
    use(path := tmp_path / "50%20 é #1" / "stories.sqlite", theme="dark")
    assert (use(path), path.stat().st_size > 0) == ({"theme": "dark"}, True)


def test_a_full_disk_is_named_and_the_write_can_be_repeated(store):
    store(lambda db: db.execute("PRAGMA max_page_count = 1").fetchall())
    with pytest.raises(StoreError, match="full"):
        store(preferences.change, {"a": 1, "b": "x" * 100_000})
    assert store(preferences.all_of) == {}
    store(lambda db: db.execute("PRAGMA max_page_count = 10000").fetchall())
    assert len(store(preferences.change, {"a": 1, "b": "x" * 100_000})) == 2
