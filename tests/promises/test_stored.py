"""What a release stored opens, whole, in every later one. See docs/compatibility.md."""

import asyncio
import contextlib
import json
import pickle
import re
import shutil
import sqlite3
import sys
import zipfile
import zlib
from dataclasses import asdict
from pathlib import Path

import pytest

import kcpp
from kcpp._errors import KcppError
from kcpp.cli.config_file import read_config, write_config
from kcpp.cli.flags import FLAGS
from kcpp.cli.given import Given
from kcpp.launcher.remembered import FORMAT, Remembered
from kcpp.launcher.setup import Setup
from kcpp.models import stored_hub_file
from kcpp.server.kobold._save_file import SaveFile
from kcpp.stories.database import Database
from kcpp.stories.formats import own
from kcpp.stories.formats.importing import import_file
from kcpp.stories.records import Node, StoryFields
from kcpp.stories.schema import MIGRATIONS
from kcpp.stories.search import search
from tests.promises.samples import CACHED_PROMPT, HUB_MODEL, LAUNCHER, SETTINGS, SLOT, STORED, TEXT, contents_of
from tests.support.scripted import SCRIPTED_LIBRARY

VERSIONS = sorted(path.name for path in STORED.iterdir())
STATE_FILE_HEADER = Path(__file__).resolve().parents[2] / "adapter/cache/state_file.h"


@pytest.fixture(params=VERSIONS)
def stored(request, tmp_path, monkeypatch):
    """A copy of what one version wrote, as the data folder."""
    monkeypatch.setenv("KCPP_HOME", str(tmp_path / "stored"))
    return shutil.copytree(STORED / request.param, tmp_path / "stored")


newest = pytest.mark.parametrize("stored", [kcpp.__version__], indirect=True)


def in_store(path, work, *arguments):
    async def run():
        try:
            return await database.write(work, *arguments)
        finally:
            await database.close()

    database = Database(path)
    return asyncio.run(run())


def imported(path):
    with path.open("rb") as file:
        in_store(path.parent / "empty.sqlite", import_file, path.name, file)
    return in_store(path.parent / "empty.sqlite", contents_of)


def written(folder):
    return json.loads((folder / "contents.json").read_text())


def assert_holds(found, expected, but=()):
    """A later version may have more keys."""
    if isinstance(expected, dict):
        for key in expected.keys() - set(but):
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        assert found == expected


def test_the_database(stored):
    assert_holds(contents := in_store(stored / "stories.sqlite", contents_of), written(stored))
    assert contents["stories"]["A chat"]["nodes"][0]["text"] == TEXT
    assert [each["title"] for each in in_store(stored / "stories.sqlite", search, "early")] == ["A story"]


def test_the_backup(stored):
    assert_holds(imported(stored / "backup.zip"), written(stored))


def test_an_exported_story(stored):
    found, expected = imported(stored / "chat.json"), written(stored)
    assert_holds(found, expected, but=["stories", "preferences"])
    found, expected = found["stories"]["A chat"], expected["stories"]["A chat"]
    assert_holds(found, expected, but=["story"])
    assert_holds(found["story"], expected["story"], but=["id", "updated"])


@pytest.mark.parametrize(
    "name", ["character.png", "character.json", "lorebook.json", "persona.json", "preset.json", "ban_list.json"]
)
def test_an_exported_item(stored, name):
    found, expected = (each["items"][Path(name).stem] for each in (imported(stored / name), written(stored)))
    assert_holds(found, {"name": expected["name"], "data": expected["data"]})


def test_the_save_slots_and_the_cache(stored, start_scripted_server):
    server = start_scripted_server("--savedatafile", stored / "saves.jsondb", "--cachedir", stored / "cache")
    assert server.post("/api/extra/data/load", {"slot": 3}).json()["data"] == SLOT
    cache = server.post("/v1/completions", {"prompt": CACHED_PROMPT, "max_tokens": 1}).json()["cache"]
    assert (cache["exact_tokens"], cache["read_tokens"]) == (len(CACHED_PROMPT), 1)


@pytest.mark.parametrize(("suffix", "left_out"), [("kcpps", []), ("kcppt", ["usecpu", "tensor_split"])])
def test_a_config(stored, suffix, left_out):
    flags = Given.in_file(str(stored / f"settings.{suffix}"), pytest.fail).validated()
    values = {key: getattr(flags[each.owner], each.name) for key, each in FLAGS.items()}
    assert_holds(values, SETTINGS | {"model": [HUB_MODEL]}, but=left_out)


def test_the_launchers_settings(stored):
    remembered, note = Remembered.load()
    assert_holds(asdict(remembered), LAUNCHER)
    (setup := Setup(remembered)).choose(HUB_MODEL)
    assert (setup.values, setup.notes, note) == (SETTINGS | LAUNCHER["shared"] | {"model": [HUB_MODEL]}, [], "")


def test_a_downloaded_model_is_found_without_the_network(stored):
    assert stored_hub_file(HUB_MODEL) == next(stored.glob("models/**/*.gguf"))


def test_a_pickled_model_and_its_state(stored, monkeypatch):
    monkeypatch.setenv("KCPP_LIBRARY", str(SCRIPTED_LIBRARY))
    with pickle.loads((stored / "model.pickle").read_bytes()) as model:
        model.load_state(stored / "ferry.state")
        usage = model.complete(f"{TEXT}!", max_tokens=1).usage
        assert (model.context_size, usage.reused_tokens) == (256, usage.prompt_tokens - 1)

        newer = (stored / "ferry.state").read_bytes()[:-4].replace(b'{"format":1,', b'{"format":9,')
        with pytest.raises(kcpp.StateError, match="from a later kcpp"):
            model.load_state(newer + zlib.crc32(newer).to_bytes(4, "little"))


def version_in(path, key):
    return json.loads(path.read_bytes())[key]


def cached_version(folder):
    return int.from_bytes(next(folder.glob("cache/*")).read_bytes()[8:16], sys.byteorder)


@newest
def test_this_versions_samples_are_in_todays_formats_and_use_every_field(stored):
    with contextlib.closing(sqlite3.connect(stored / "stories.sqlite")) as db:
        assert db.execute("PRAGMA user_version").fetchone() == (len(MIGRATIONS),)
    assert version_in(stored / "chat.json", "version") == own.VERSION
    assert version_in(stored / "launcher.json", "format") == FORMAT
    assert cached_version(stored) == int(re.search(r"state_file_version = (\d+)", STATE_FILE_HEADER.read_text())[1])
    SaveFile(saves := stored / "today.jsondb").save(0, SLOT)
    config = write_config(str(stored / "today"), Given().validated(), {}, is_template=False)
    for today, sample in ((saves, "saves.jsondb"), (config, "settings.kcpps")):
        assert version_in(today, "kcpp_version") == version_in(stored / sample, "kcpp_version")

    stories, usual = written(stored)["stories"].values(), StoryFields().model_dump()
    assert {name for each in stories for name in usual if each["story"].get(name, usual[name]) != usual[name]} == {
        *usual
    }
    assert {name for each in stories for node in each["nodes"] for name in node} == {*Node.model_fields}


def raise_in_json(path, key):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | {key: version_in(path, key) + 1}))


def raise_in_database(path, pragma):
    with contextlib.closing(sqlite3.connect(path)) as db:
        db.execute(f"PRAGMA {pragma} = {len(MIGRATIONS) + 1}")


def raise_in_zip(path, key):
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr(own.INDEX, json.dumps({"format": "kcpp", key: own.VERSION + 1}))


@newest
@pytest.mark.parametrize(
    ("name", "raise_version", "key", "use"),
    [
        ("stories.sqlite", raise_in_database, "user_version", lambda path: in_store(path, search, "early")),
        ("backup.zip", raise_in_zip, "version", imported),
        ("chat.json", raise_in_json, "version", imported),
        ("preset.json", raise_in_json, "version", imported),
        ("saves.jsondb", raise_in_json, "kcpp_version", lambda path: SaveFile(path).save(3, None)),
        ("settings.kcpps", raise_in_json, "kcpp_version", lambda path: read_config(str(path), print)),
    ],
)
def test_a_file_from_a_newer_version_is_refused_untouched(stored, name, raise_version, key, use):
    raise_version(stored / name, key)
    before = (stored / name).read_bytes()
    with pytest.raises(KcppError, match=r"[Uu]pdate kcpp"):
        use(stored / name)
    assert (stored / name).read_bytes() == before


@newest
def test_newer_launcher_settings_and_listings_are_passed_over_untouched(stored):
    paths = [stored / "launcher.json", *stored.glob("models/**/listing-*.json")]
    for path in paths:
        raise_in_json(path, "format")
    before = [path.read_bytes() for path in paths]
    remembered, note = Remembered.load()
    remembered.save()
    assert (remembered, "newer kcpp" in note, stored_hub_file(HUB_MODEL)) == (Remembered(), True, None)
    assert [path.read_bytes() for path in paths] == before


@newest
def test_a_newer_cache_file_is_passed_over_untouched(stored, start_scripted_server):
    (path,) = stored.glob("cache/*")
    data = bytearray(path.read_bytes())
    data[8:16] = (cached_version(stored) + 1).to_bytes(8, sys.byteorder)
    # The first half of a name is a hash of the model and the version.
    (newer := path.rename(path.with_name("0" * 16 + path.name[16:]))).write_bytes(data)
    server = start_scripted_server("--cachedir", stored / "cache")
    assert (
        server.post("/v1/completions", {"prompt": CACHED_PROMPT, "max_tokens": 1}).json()["cache"]["exact_tokens"] == 0
    )
    assert (server.stop(), newer.read_bytes()) == (0, data)
