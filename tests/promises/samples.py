"""`python -m tests.promises.samples`: has this version write one small file of each stored format, into stored/VERSION.

The folder of a released version is never written again.
"""

import contextlib
import json
import os
import pickle
import shutil
import sqlite3
import tempfile
from pathlib import Path
from unittest import mock

import kcpp
from kcpp.launcher.remembered import Remembered
from kcpp.stories import files, library, preferences, stories
from tests.models.mock_server import MockServer
from tests.support.app_client import Tab, node
from tests.support.media_files import noise
from tests.support.scripted import SCRIPTED_LIBRARY, scripted_model
from tests.support.servers import Server, run_kcpp

STORED = Path(__file__).parent / "stored"
TEXT = "The ferry was late. „Später“, she said, 遅い 🌙"
CACHED_PROMPT = "The ferry was late again, and nobody on the quay could say why. " * 8
SLOT = {"title": "The ferry", "format": "text", "data": TEXT}
HUB_MODEL = "hf:Owner/Ferry:Q4_K_M"
SETTINGS = {
    "contextsize": 8192,
    "usecpu": True,
    "quantkv": "q8_0",
    "tensor_split": [3.0, 1.0],
    "chatcompletionsadapter": "ChatML",
    "gendefaults": '{"temperature": 0.8}',
}
LAUNCHER = {
    "recent": [HUB_MODEL],
    "models": {HUB_MODEL: SETTINGS},
    "shared": {"port": 5002, "password": "sesame"},
    "appearance": "dark",
    "scale": 150,
}
_ENTRY = {"name": "Quay", "content": "The quay is of stone.", "keys": ["quay"], "position": "depth", "depth": 1}


def contents_of(db):
    """All that a user has in the stories' store."""
    wholes = [stories.whole(db, each["id"]) for deleted in (False, True) for each in stories.summaries(db, deleted)]
    items = library.own_items(db)
    file_ids = [*(each for whole in wholes for each in whole.file_ids), *filter(None, (it.avatar for it in items))]
    return {
        "stories": {
            whole.story.title: {
                "story": whole.story.model_dump(),
                "nodes": [each.as_json() for each in whole.nodes],
                "scores": whole.scores,
            }
            for whole in wholes
        },
        "items": {item.kind: item.model_dump() for item in items},
        "files": {(file := files.get(db, each)).name: file.data.hex() for each in file_ids},
        "preferences": preferences.all_of(db),
    }


def _fill_library(tab):
    card = {"description": TEXT, "first_mes": "Ahoy.", "tags": ["sea"], "book": {"entries": [_ENTRY]}}
    avatar = tab.upload("mara.png", noise(1, 4, 4))["id"]
    body = {"client": tab.client, "kind": "character", "name": "Mara", "avatar": avatar, "data": card}
    return {
        "character": tab.call("PUT", "library/mara", body)["id"],
        "persona": tab.save_item("persona", "Jon", description="A passenger."),
        "lorebook": tab.save_item("lorebook", "Harbour", entries=[_ENTRY]),
        "preset": tab.save_item("preset", "Calm", sampler={"temperature": 0.5, "stop_sequence": ["The end"]}),
        "ban_list": tab.save_item("ban_list", "Worn", phrases=["tapestry", {"pattern": "sh+iver", "keep": 0.5}]),
    }


def _write_chat(tab, items):
    attached = tab.upload("notes.txt", TEXT.encode())["id"]
    chat = tab.create(title="A chat", scores=True, sampler={"max_length": 30}, add=[node(TEXT, files=[attached])])
    first, second = chat.begin("[[<think>Hm.</think>Yes.]]", count=2)
    chat.ended(first), chat.ended(second)
    chat.reply("[[!fail]]")
    chat.change(add=[named := node("Aye.", first, "assistant", name="Mara")])
    chat.change(update=[{"id": named["id"], "text": "No.", "hidden": True}, {"id": second, "removed": True}])
    chat.set(leaf=named["id"], pinned=True, draft="And then", draft_files=[attached], ui={"scroll": 3})
    chat.set(system_prompt="Be brief.", memory="It is night.", note="Slowly.", note_depth=1, thinking=True)
    chat.set(character=items["character"], persona=items["persona"], preset=items["preset"], template="tool_use")
    chat.set(lorebooks=[items["lorebook"]], lore_budget=99, lore_scan_depth=2, lore_place="as_written")
    chat.set(ban_lists=[items["ban_list"]], bans=["delve"])
    return chat


def _write_stories(server, folder):
    tab = Tab(server)
    items = _fill_library(tab)
    chat = _write_chat(tab, items)
    start = node(TEXT)
    edit = node("early", start["id"], at=14, remove=4)
    tab.create("story", [start, edit], title="A story", instruct=True, fill_in=True)
    tab.create("adventure", [node("You wake.")], title="In the bin").set(deleted=True)
    tab.call("PATCH", "preferences", {"set": {"theme": "dark", "new_story": {"note_depth": 3}}})
    (folder / "chat.json").write_bytes(chat.export("json").content)
    for kind, form in [*((kind, "json") for kind in items), ("character", "png")]:
        (folder / f"{kind}.{form}").write_bytes(
            tab.request("GET", f"library/{items[kind]}/export?format={form}").content
        )
    (folder / "backup.zip").write_bytes(tab.request("GET", "backup").content)


def _write_with_servers(folder, scratch):
    model, home = scripted_model(scratch), scratch / "home"
    with contextlib.closing(Server(model, "--savedatafile", scratch / "saves.jsondb", home=home)) as server:
        _write_stories(server, folder)
        server.post("/api/extra/data/save", {"slot": 3, **SLOT}).raise_for_status()
    for path in (scratch / "saves.jsondb", home / "stories.sqlite"):
        shutil.copyfile(path, folder / path.name)
    with contextlib.closing(sqlite3.connect(home / "stories.sqlite")) as db:
        db.row_factory = sqlite3.Row
        (folder / "contents.json").write_text(json.dumps(contents_of(db), indent=1) + "\n")
    with contextlib.closing(Server(model, "--cachedir", folder / "cache")) as server:
        server.generate(CACHED_PROMPT, max_length=1)


def _write_settings_and_models(folder, scratch):
    (scratch / "given.kcpps").write_text(json.dumps(SETTINGS | {"model": HUB_MODEL}))
    for flag in ("--exportconfig", "--exporttemplate"):
        run_kcpp(scratch / "given.kcpps", flag, folder / "settings").check_returncode()
    variables = {"KCPP_HOME": str(folder), "KCPP_LIBRARY": str(SCRIPTED_LIBRARY), "HF_TOKEN": "none"}
    with MockServer() as hub, mock.patch.dict(os.environ, variables, HF_ENDPOINT=hub.url):
        Remembered(**LAUNCHER).save()
        hub.publish("Owner/Ferry", {"Ferry-Q4_K_M.gguf": (scratch / "scripted.gguf").read_bytes()})
        with kcpp.load(HUB_MODEL, context_size=256) as model:
            model.complete(TEXT, max_tokens=0)
            model.save_state(folder / "ferry.state")
            (folder / "model.pickle").write_bytes(pickle.dumps(model))
    for lock in folder.rglob(".lock"):
        lock.unlink()


def main():
    folder = STORED / kcpp.__version__
    folder.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        _write_with_servers(folder, Path(scratch))
        _write_settings_and_models(folder, Path(scratch))


if __name__ == "__main__":
    main()
