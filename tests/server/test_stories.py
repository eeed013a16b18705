"""Save slots, the preloaded story and the shared story."""

import contextlib
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from kcpp.server.kobold._save_file import SaveFile
from tests.support.servers import Server, run_kcpp

DATA = "/api/extra/data/"
SHARED = "/api/extra/multiplayer/"
STORY = {"prompt": "Die Fähre kam spät.", "actions": ["😀"]}
OLD_SLOT = {"title": "From before", "format": "kcpp_lzma_b64", "data": "XQAAAQ"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("stories")


@pytest.fixture(scope="module")
def server(scripted_file, folder):
    (folder / "story.json").write_text(json.dumps(STORY, ensure_ascii=False), encoding="utf-16")
    flags = ("--savedatafile", folder / "saves", "--preloadstory", folder / "story.json", "--multiplayer")
    with contextlib.closing(Server(scripted_file, *flags)) as started:
        yield started


@pytest.fixture
def save_path(folder):
    path = folder / "saves.jsondb"
    path.unlink(missing_ok=True)
    return path


def test_the_flags_turn_the_features_on(server):
    assert server.get("/api/extra/version").json().items() >= {"savedata": True, "multiplayer": True}.items()
    assert server.get("/api/extra/preloadstory").json() == STORY


def test_without_its_flag_a_route_names_it(scripted_server):
    for path, flag in [("list", "--savedatafile"), ("load", "--savedatafile"), ("save", "--savedatafile")]:
        refused = scripted_server.post(DATA + path, {"slot": 0, "data": "x"})
        assert (refused.status_code, flag in refused.json()["detail"]["msg"]) == (400, True)
    assert "--multiplayer" in scripted_server.post(SHARED + "status").json()["error"]
    assert "--multiplayer" in scripted_server.post(SHARED + "setstory", {"data": "x"}).json()["error"]
    assert scripted_server.post(SHARED + "getstory").text == ""


def test_a_slot_is_saved_listed_loaded_and_erased(server, save_path):
    slot = {"title": "Fähre", "format": "text", "data": "half a pair \ud83d\r\n"}
    assert server.post(DATA + "save", {"slot": "11"} | slot).json() == {"success": True, "error": ""}
    server.post(DATA + "save", {"slot": 0, "title": "", "data": "x"})
    assert server.post(DATA + "list").json() == ["Untitled Save", *[""] * 10, "Fähre"]
    assert server.post(DATA + "load", {"slot": 11}).json() == {"success": True, "data": slot}
    server.post(DATA + "save", {"slot": 0, "data": ""})
    assert server.post(DATA + "load").json() == {"success": False, "data": None}
    assert json.loads(save_path.read_bytes()) == {"kcpp_version": 1, "11": slot}


def test_koboldcpps_file_opens_and_loses_nothing(server, save_path):
    save_path.write_text(json.dumps({"3": OLD_SLOT, "40": OLD_SLOT}), encoding="utf-8-sig")
    save_path.chmod(0o640)
    assert server.post(DATA + "load", {"slot": 3}).json()["data"] == OLD_SLOT
    server.post(DATA + "save", {"slot": 4} | OLD_SLOT)
    assert json.loads(save_path.read_bytes()) == {"kcpp_version": 1, "3": OLD_SLOT, "4": OLD_SLOT, "40": OLD_SLOT}
    assert save_path.stat().st_mode & 0o777 == 0o640


def test_saves_at_the_same_time_all_arrive(server, save_path):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda n: server.post(DATA + "save", {"slot": n, "title": str(n), "data": "x"}), range(12)))
    assert SaveFile(save_path).titles() == [str(n) for n in range(12)]


@pytest.mark.parametrize(
    "fields", [{"slot": 12}, {"slot": -1}, {"slot": None}, {"data": None}, {"data": 5}, {"data": "é" * (5 << 20) + "x"}]
)
def test_a_bad_save_changes_nothing(server, save_path, fields):
    server.post(DATA + "save", {"slot": 0} | OLD_SLOT)
    body = json.dumps({"slot": 0, "data": "new"} | fields, ensure_ascii=False).encode()
    refused = server.post(DATA + "save", data=body)
    assert (refused.status_code, refused.json()["success"]) == (400, False)
    assert refused.json()["error"].startswith(next(iter(fields)))
    assert SaveFile(save_path).load(0) == OLD_SLOT


def test_a_file_that_was_damaged_meanwhile_is_not_overwritten(server, save_path):
    save_path.write_text('{"0": {"title": "cut sho')
    failed = server.post(DATA + "save", {"slot": 1, "data": "x"})
    assert (failed.status_code, "saves.jsondb is not valid JSON" in failed.json()["error"]) == (500, True)
    assert save_path.read_text() == '{"0": {"title": "cut sho'


def test_a_full_disk_leaves_the_old_file(tmp_path, monkeypatch):
    def full(_descriptor):
        raise OSError(28, "No space left on device")

    saves = SaveFile(tmp_path / "saves.jsondb")
    saves.save(0, OLD_SLOT)
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match="No space"):
        saves.save(0, None)
    assert saves.load(0) == OLD_SLOT
    assert not list(tmp_path.glob(".*"))


@pytest.mark.parametrize(
    ("flag", "content", "problem"),
    [
        ("--savedatafile", '{"kcpp_version": 2}', "is of version 2"),
        ("--savedatafile", '{"prompt": "A story"}', "is no save file"),
        ("--savedatafile", '{"0": "text"}', "slot 0 should be an object"),
        ("--preloadstory", "Once upon a time", "is not valid JSON"),
    ],
)
def test_a_wrong_file_stops_the_start(scripted_file, tmp_path, flag, content, problem):
    path = tmp_path / "wrong.jsondb"
    path.write_text(content)
    result = run_kcpp("--model", scripted_file, "--port", 0, flag, path)
    assert (result.returncode, flag in result.stderr, problem in result.stderr) == (2, True, True), result.stderr
    assert path.read_text() == content


def test_the_shared_story_counts_its_turns(server):
    def update(data, full_update):
        body = {"data": data, "data_format": "text", "full_update": full_update, "sender": "Mara"}
        answer = server.post(SHARED + "setstory", body).json()
        return answer.get("turn_major"), answer.get("turn_minor"), answer["success"]

    assert [update("a", True), update("ab", False), update("Fähre", True)] == [(2, 1, True), (2, 2, True), (3, 1, True)]
    assert update("x" * ((3 << 20) + 1), True) == (None, None, False)
    assert server.post(SHARED + "getstory").text == "Fähre"
    assert server.post(SHARED + "status").json() == {
        "turn_major": 3,
        "turn_minor": 1,
        "idle": True,
        "data_format": "text",
    }
    assert server.post(SHARED + "status", {"sender": "Mara", "senderbusy": True}).json()["idle"] is True
    assert server.post(SHARED + "status", {"sender": "Ben"}).json()["idle"] is False
