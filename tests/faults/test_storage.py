"""The data folder is full, read-only, gone, damaged or shared."""

import contextlib
import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
import pytest

from tests.support.app_client import Tab, chain, new_id, node
from tests.support.servers import KCPP, Server, run_kcpp, wait_until

STORY = "The ferry was late again, and nobody on the quay could say why. " * 8
PAGE = 4096


@pytest.fixture
def home(tmp_path):
    return tmp_path / "home"


@pytest.fixture
def serving(scripted_file, home):
    return lambda *flags, **options: contextlib.closing(Server(scripted_file, *flags, home=home, **options))


def texts(server):
    tab = Tab(server)
    found = (tab.call("GET", f"stories/{each['id']}") for each in tab.call("GET", "stories")["stories"])
    return {each["story"]["title"]: [it["text"][:20] for it in each["nodes"]] for each in found}


def troubles(server):
    return wait_until(lambda: Tab(server).call("GET", "controls")["troubles"])


def write(server, *titles):
    return [
        Tab(server).create(add=chain(f"Of {title}".ljust(20) + f"<{title}>" * 5000), title=title) for title in titles
    ]


def written(*titles):
    return {title: [f"Of {title}".ljust(20)] for title in titles}


def with_a_backup_of_old_and_worn(serving, home):
    with serving() as server:
        write(server, "old", "worn")
    shutil.rmtree(home / "backups", ignore_errors=True)
    with serving() as server:
        texts(server)
        wait_until(lambda: list(home.glob("backups/*.zip")))
        write(server, "new")
    return home / "stories.sqlite"


@pytest.mark.skipif(not psutil.LINUX, reason="only Linux sets another process's limits")
def test_a_full_disk_is_named_and_loses_nothing(serving, home, tmp_path):
    with serving("--savedatafile", tmp_path / "saves") as server:
        (story,) = write(server, "kept")
        assert server.post("/api/extra/data/save", {"slot": 0, "data": "kept"}).ok
        both = [psutil.Process(server.process.pid), server.worker()]
        unlimited = both[0].rlimit(psutil.RLIMIT_FSIZE)
        for process in both:
            process.rlimit(psutil.RLIMIT_FSIZE, (8192, unlimited[1]))

        refused = story.tab.request("PATCH", story.path, change := story.body(add=[node("more")]))
        assert (refused.status_code, "Cannot use the stories in" in refused.text) == (507, True)
        refused = server.post("/api/extra/data/save", {"slot": 0, "data": "x" * 9000})
        assert (refused.status_code, "File too large" in refused.text) == (500, True)
        assert server.generate(STORY + "[[served]]")["text"] == "served"

        both[0].rlimit(psutil.RLIMIT_FSIZE, unlimited)
        story.tab.call("PATCH", story.path, change)
        assert texts(server) == {"kept": [*written("kept")["kept"], "more"]}
        assert server.post("/api/extra/data/load", {"slot": 0}).json()["data"]["data"] == "kept"
        assert server.stop() == 0
    assert [*home.glob("cache/conversations/*"), *tmp_path.glob(".kcpp-*")] == []


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="no such device")  # noqa: PTH110
def test_output_to_a_full_disk_is_one_line(scripted_file):
    ended = run_kcpp("--model", scripted_file, "--prompt", "[[Hi]]", "--quiet", preexec_fn=_to_a_full_disk)
    assert (ended.returncode, ended.stderr.splitlines()[-1]) == (1, "kcpp: No space left on device")


def _to_a_full_disk():
    os.dup2(os.open("/dev/full", os.O_WRONLY), 1)


def test_a_read_only_folder_is_named_and_the_model_still_serves(serving, home):
    with serving() as server:
        write(server, "kept")
    # Root may write anywhere, unless it gives that up.
    as_a_user = ["setpriv", "--bounding-set=-dac_override"] * (os.geteuid() == 0)
    for path in (home, *home.rglob("*")):
        path.chmod(0o500 if path.is_dir() else 0o400)
    with serving(command=[*as_a_user, *KCPP]) as server:
        assert server.generate(STORY + "[[served]]")["text"] == "served"
        refused = Tab(server).request("GET", "stories")
        assert (refused.status_code, f"{home}/stories.sqlite: Permission denied" in refused.text) == (507, True)
        assert "The disk cache's folder cannot be written to" in server.output()
        for path in (home, *home.rglob("*")):
            path.chmod(0o700)
        assert texts(server) == written("kept")


def test_a_folder_that_cannot_exist_is_named(serving, home):
    home.write_text("A file is in the way.")
    with serving() as server:
        assert server.generate("[[served]]")["text"] == "served"
        assert f"Cannot use the stories in {home}" in Tab(server).request("GET", "stories").text


@pytest.mark.parametrize(
    "remove", [shutil.rmtree, lambda home: (home / "stories.sqlite").unlink()], ids=["all", "file"]
)
def test_what_is_removed_under_a_running_server_comes_back_with_the_next_save(serving, home, remove):
    with serving() as server:
        write(server, "before")
        remove(home)
        write(server, "after")
        server.process.kill()
    with serving() as server:
        assert texts(server) == written("before", "after")


@pytest.mark.parametrize("place", [0, 40, 20_000, None], ids=["opening", "header", "cells", "cut"])
def test_a_damaged_cache_file_is_read_again(serving, home, place):
    with serving() as server:
        expected = server.generate(STORY, max_length=9, temperature=0)["text"]
    (path,) = home.glob("cache/conversations/*")
    data = bytearray(path.read_bytes())
    path.write_bytes(data[:-1] if place is None else data[:place] + bytes([data[place] ^ 1]) + data[place + 1 :])
    with serving() as server:
        again = server.generate(STORY, max_length=9, temperature=0)
        assert (again["text"], again["cache"]["read_tokens"] > 200, path.exists()) == (expected, True, False)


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


def spoil_the_page_of(path, name):
    with contextlib.closing(sqlite3.connect(path)) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", (name,)).fetchone()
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
    if damage.startswith("UPDATE"):
        with contextlib.closing(sqlite3.connect(home / "stories.sqlite")) as db, db:
            db.execute(damage)
    else:
        spoil_the_page_of(home / "stories.sqlite", damage)
    with serving() as server:
        assert troubles(server)[0].endswith("Stories recovered: 1 whole")
        assert texts(server) == {"scored": ["[[Yes.]]", "Yes."]}


@pytest.mark.parametrize("change", ["details = '{'", "text = 'Private' || x'ff'"])
def test_damage_that_sqlite_does_not_notice_is_mended_without_quoting_it(serving, home, change):
    with contextlib.closing(sqlite3.connect(with_a_backup_of_old_and_worn(serving, home))) as db, db:
        db.execute(f"UPDATE nodes SET {change} WHERE text LIKE 'Of worn%'")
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


def test_a_backup_that_cannot_be_written_is_told(serving, home):
    with serving() as server:
        write(server, "kept")
    shutil.rmtree(home / "backups", ignore_errors=True)
    (home / "backups").write_text("A file is in the way.")
    with serving() as server:
        assert troubles(server)[0].startswith(f"No backup could be written to {home / 'backups'}")
        assert texts(server) == written("kept")


def test_two_servers_share_one_folder(serving, home, tmp_path):
    def work(server, slot):
        assert server.generate(f"{slot}{STORY}[[{slot}]]")["text"] == str(slot)
        for number in range(20):
            Tab(server).call("PATCH", path, {"client": new_id(), "rev": 0, "add": [node(f"{slot} {number}")]})
            assert server.post("/api/extra/data/save", {"slot": slot, "data": str(number)}).ok

    flags = ("--savedatafile", tmp_path / "saves")
    with serving(*flags) as one, serving(*flags) as other, ThreadPoolExecutor(2) as threads:
        path = Tab(one).create(title="shared").path
        list(threads.map(work, (one, other), (1, 2)))
    with serving(*flags) as server:
        assert sorted(texts(server)["shared"]) == sorted(f"{slot} {n}" for slot in (1, 2) for n in range(20))
        for slot in (1, 2):
            assert server.post("/api/extra/data/load", {"slot": slot}).json()["data"]["data"] == "19"
            assert server.generate(f"{slot}{STORY}", max_length=1)["cache"]["exact_tokens"] > 500
