"""The stories' database is damaged."""

import contextlib
import os
import shutil
import sqlite3
from pathlib import Path

import pytest

from tests.faults.stored import texts, troubles, write, written
from tests.support.app_client import Tab, node
from tests.support.servers import wait_until

PAGE = 4096


def with_a_backup_of_old_and_worn(serving, home):
    with serving() as server:
        write(server, "old", "worn")
    shutil.rmtree(home / "backups", ignore_errors=True)
    with serving() as server:
        texts(server)
        wait_until(lambda: list(home.glob("backups/*.zip")))
        write(server, "new")
    return home / "stories.sqlite"


def test_a_damaged_story_comes_from_the_backup_and_the_others_stay(serving, home):
    path = with_a_backup_of_old_and_worn(serving, home)
    data = bytearray(path.read_bytes())
    page = next(at for at in range(0, len(data), PAGE) if data[at : at + PAGE].count(b"<worn>") > 680 and data[at + 3])
    data[page : page + PAGE] = b"\xff" * PAGE
    path.write_bytes(data)
    os.utime(next(home.glob("backups/*.zip")), (0, 0))  # the next backup reads everything, and so finds it
    with serving() as server:
        (trouble,) = troubles(server)
        assert "It is kept as stories.damaged.sqlite. Stories recovered: 2 whole, 1 as in the backup of 2" in trouble
        assert trouble in server.output()
        assert texts(server) == written("old", "worn", "new")
        write(server, "later")
    assert (home / "stories.damaged.sqlite").read_bytes()[PAGE:] == data[PAGE:]
    with contextlib.closing(sqlite3.connect(path)) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]


def test_a_database_that_is_all_damage_is_kept_aside_each_time(serving, home):
    path = with_a_backup_of_old_and_worn(serving, home)
    for name, damage in (("damaged", b"first" * 2000), ("damaged-2", b"again" * 2000)):
        path.write_bytes(damage)
        with serving() as server:
            assert "0 whole, 2 as in the backup" in troubles(server)[0]
            assert texts(server) == written("old", "worn")
        assert (home / f"stories.{name}.sqlite").read_bytes() == damage
    assert (home / "stories.damaged.sqlite").read_bytes() == b"first" * 2000


def test_a_database_that_is_cut_short_keeps_what_came_before_the_cut(serving, home):
    with serving() as server:
        write(server, *"abcdefgh")
    shutil.rmtree(home / "backups", ignore_errors=True)
    os.truncate(path := home / "stories.sqlite", path.stat().st_size - 2 * PAGE)
    with serving() as server:
        assert "not at all" in (trouble := troubles(server)[0])
        assert written(*"abcd").items() <= texts(server).items() < written(*"abcdefgh").items()
        assert f"{len(texts(server))} whole" in trouble


def spoil(path, damage):
    """By a statement, or by the name of a table or index, whose first page is then overwritten."""
    with contextlib.closing(sqlite3.connect(path)) as db, db:
        if damage.startswith("UPDATE"):
            db.execute(damage)
            return
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (damage,)).fetchone()
    with path.open("r+b") as file:
        file.seek((page - 1) * PAGE)
        file.write(b"\xff" * PAGE)


@pytest.mark.parametrize(
    "damage",
    ["scores", "sqlite_autoindex_nodes_1", "sqlite_autoindex_stories_1", "UPDATE scores SET tokens = x'0102'"],
)
def test_damage_beside_the_text_costs_no_text(serving, home, damage):
    with serving() as server:
        Tab(server).create(title="scored", scores=True).reply("[[Yes.]]")
    shutil.rmtree(home / "backups", ignore_errors=True)
    spoil(home / "stories.sqlite", damage)
    with serving() as server:
        assert troubles(server)[0].endswith("Stories recovered: 1 whole")
        assert texts(server) == {"scored": ["[[Yes.]]", "Yes."]}


@pytest.mark.parametrize("change", ["details = '{'", "text = 'Private' || x'ff'", "text = 'Private' || x'0000'"])
def test_damage_that_sqlite_does_not_notice_is_mended_without_quoting_it(serving, home, change):
    spoil(with_a_backup_of_old_and_worn(serving, home), f"UPDATE nodes SET {change} WHERE text LIKE 'Of worn%'")
    os.utime(next(home.glob("backups/*.zip")), (0, 0))
    with serving() as server:
        assert "2 whole, 1 as in the backup" in troubles(server)[0]
        assert (texts(server), "Private" in server.output()) == (written("old", "worn", "new"), False)


def test_what_the_newest_backup_lacks_comes_from_an_older_one(serving, home):
    with_a_backup_of_old_and_worn(serving, home).write_bytes(b"damage" * 2000)
    (newest,) = home.glob("backups/*.zip")
    shutil.copy(newest, home / "backups/stories-2020-01-01.zip")
    data = bytearray(newest.read_bytes())
    data[data.index(b"stories/1.json") + 40] ^= 0xFF
    newest.write_bytes(data)
    with serving() as server:
        assert "1 as in the backup of 2020-01-01" in troubles(server)[0]
        assert texts(server) == written("old", "worn")


def test_a_database_that_was_emptied_is_told_and_its_backup_is_spared(serving, home):
    with_a_backup_of_old_and_worn(serving, home).write_bytes(b"")
    with serving() as server:
        kept = Path(troubles(server)[0].partition("To get its stories back, import ")[2])
        assert (kept.name.endswith(".kept.zip"), Tab(server).import_file("a.zip", kept.read_bytes()).ok) == (True, True)
        assert texts(server) == written("old", "worn")


def test_a_spoilt_text_that_no_backup_has_is_kept_with_its_gaps(serving, home):
    spoil(with_a_backup_of_old_and_worn(serving, home), "UPDATE nodes SET text = 'Of' || x'00ff' WHERE number = 3")
    os.utime(next(home.glob("backups/*.zip")), (0, 0))
    with serving() as server:
        assert troubles(server)[0].endswith("2 whole, 1 with gaps")
        assert texts(server) == written("old", "worn") | {"new": ["Of\ufffd\ufffd"]}


def test_a_nul_that_a_client_sends_is_not_taken_for_damage(serving):
    with serving() as server:
        Tab(server).create(add=[node("a\0\0")], title="odd")
        assert (texts(server), Tab(server).call("GET", "controls")["troubles"]) == ({"odd": ["a\ufffd\ufffd"]}, [])


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        ("sqlite_autoindex_items_1", ""),
        ("sqlite_autoindex_files_1", ""),
        ("items", ". Library items: 0 whole, 1 as in the backup of 2020-01-01, 1 not at all"),
        ("files", ". Attachments: 0 whole, 5 as in the backup of 2020-01-01"),
        (
            "UPDATE files SET data = zeroblob(1) WHERE name = 'c'",
            ". Attachments: 4 whole, 1 as in the backup of 2020-01-01",
        ),
        ("preferences", ". The preferences are as in the backup of 2020-01-01"),
    ],
)
def test_the_library_the_attachments_and_the_preferences_are_salvaged_too(serving, home, damage, told):
    with serving() as server:
        tab = Tab(server)
        attached = sorted((tab.upload(name, name.encode())["id"] for name in "abcde"), reverse=True)
        path = tab.create(add=[node("See these", files=attached)]).path
        tab.save_item("persona", "Early")
        tab.call("PATCH", "preferences", {"client": tab.client, "set": {"theme": "dark"}})
        backup = tab.request("GET", "backup").content
        tab.save_item("persona", "Late")
    shutil.rmtree(home / "backups", ignore_errors=True)
    (home / "backups").mkdir()
    (home / "backups/stories-2020-01-01.zip").write_bytes(backup)
    spoil(home / "stories.sqlite", damage)
    with serving() as server:
        tab = Tab(server)
        for each in ("library", f"files/{attached[0]}", "preferences"):
            tab.request("GET", each)
        assert troubles(server)[0].endswith(f"Stories recovered: 1 whole{told}")
        assert tab.call("GET", path)["nodes"][0]["files"] == attached
        assert sorted(tab.request("GET", f"files/{each}").text for each in attached) == [*"abcde"]
        personas = [each["name"] for each in tab.call("GET", "library")["items"] if each["kind"] == "persona"]
        assert personas == (["Early"] if damage == "items" else ["Early", "Late"])
        assert tab.call("GET", "preferences") == {"preferences": {"theme": "dark"}}
