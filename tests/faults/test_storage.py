"""The data folder is full, read-only, gone, replaced or shared, or its cache is damaged."""

import os
import shutil
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from tests.faults.stored import texts, troubles, write, written
from tests.support.app_client import Tab, new_id, node
from tests.support.servers import KCPP, run_kcpp

STORY = "The ferry was late again, and nobody on the quay could say why. " * 8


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


REMOVALS = pytest.mark.parametrize(
    "remove", [shutil.rmtree, lambda home: (home / "stories.sqlite").unlink()], ids=["all", "file"]
)


@REMOVALS
def test_what_is_removed_under_a_running_server_comes_back_with_the_next_save(serving, home, remove):
    with serving() as server:
        write(server, "before")
        remove(home)
        write(server, "after")
        server.process.kill()
    with serving() as server:
        assert texts(server) == written("before", "after")


@pytest.mark.parametrize("is_used", [True, False], ids=["used", "stopped"])
def test_a_file_put_in_place_under_a_running_server_is_taken_and_the_old_one_kept(serving, home, tmp_path, is_used):
    with serving() as server:
        write(server, "restored", "as well")
    (home / "stories.sqlite").rename(tmp_path / "copy")
    with serving() as server:
        write(server, "replaced")
        (tmp_path / "copy").rename(home / "stories.sqlite")
        assert not is_used or texts(server) == written("restored", "as well")
        server.stop()
        assert "was replaced while in use. What it held is in stories.replaced.sqlite" in server.output()
    with serving() as server:
        assert texts(server) == written("restored", "as well")
    (home / "stories.replaced.sqlite").rename(home / "stories.sqlite")
    with serving() as server:
        assert texts(server) == written("replaced")


def test_closing_the_terminal_leaves_every_story_in_the_one_file(serving, home, hangups):
    hangups(signal.SIG_DFL)
    with serving() as server:
        write(server, "kept")
        server.process.send_signal(signal.SIGHUP)
        server.process.send_signal(signal.SIGHUP)
        assert server.process.wait(30) == 0
    assert not (home / "stories.sqlite-wal").exists()
    with serving() as server:
        assert texts(server) == written("kept")


def test_under_nohup_the_server_outlives_its_terminal(serving, hangups):
    hangups(signal.SIG_IGN)
    with serving() as server:
        server.process.send_signal(signal.SIGHUP)
        with pytest.raises(subprocess.TimeoutExpired):  # a server that is stopping still answers for a moment
            server.process.wait(3)
        write(server, "kept")
        assert texts(server) == written("kept")


@REMOVALS
def test_a_second_server_that_starts_on_what_was_removed_does_not_cost_the_first_its_copy(serving, home, remove):
    with serving() as first:
        write(first, "only here")
        remove(home)
        with serving() as second:
            write(second, "new")
            assert texts(first) == written("new")
            assert any("stories.replaced.sqlite" in each for each in troubles(first))
    (home / "stories.replaced.sqlite").rename(home / "stories.sqlite")
    with serving() as server:
        assert texts(server) == written("only here")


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
