"""Import and export."""

import copy
import io
import json
import random
import zipfile
import zlib

import pytest

from kcpp._errors import RequestError
from kcpp.stories import files, library, nodes, preferences, stories
from kcpp.stories.formats import exporting, own, png
from kcpp.stories.formats.importing import import_file
from tests.stories import samples
from tests.stories.samples import PICTURE, change, contents, create, path_of, png_card, take_in, text_of
from tests.support.app_client import chain, node


def item_from(store, name, content):
    return store(library.get, take_in(store, name, content)["items"][0]["id"])


def story_from(store, name, content):
    return store(stories.get, take_in(store, name, content)["stories"][0]["id"])


def said(store, story):
    return [(each.role, each.text) for each in path_of(store, story.id)]


def zipped(members):
    with zipfile.ZipFile(data := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return data.getvalue()


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"])
def test_a_file_is_read_however_it_was_saved(store, encoding):
    def saved(content):
        text = content if isinstance(content, str) else json.dumps(content, indent=1, ensure_ascii=False)
        return text.replace("\n", "\r\n").encode(encoding)

    card = item_from(store, "CARD.JSON", saved(samples.V1_CARD))
    assert (card.name, card.data["description"]) == ("Zoë", samples.V1_CARD["description"])
    assert len(item_from(store, "book.txt", saved(samples.WORLD_INFO)).data["entries"]) == 2
    assert text_of(store, story_from(store, "a.Json", saved(samples.LITE_STORY)).id) == "It began at night.\nThé end."
    assert said(store, story_from(store, "a.JSONL", saved(samples.TAVERN_CHAT)))[0] == ("user", "Hello")
    text = story_from(store, "C:\\Tales\\Née.TXT", saved("[Part 1]\nUn café 😀\n"))
    assert (text.title, text.kind, text_of(store, text.id)) == ("Née", "story", "[Part 1]\nUn café 😀\n")


def test_a_card_goes_out_with_all_that_it_came_with(store):
    card = item_from(store, "zoe.PNG", png_card(Chara=samples.V2_CARD))
    assert store(files.get, card.avatar).data == PICTURE
    expected = {"keys": ["lamp"], "secondary_keys": ["oil"], "logic": "none", "order": 7, "position": "depth"}
    assert card.data["book"]["entries"][0].items() >= (expected | {"depth": 1, "probability": 50}).items()
    written = json.loads(store(exporting.export_item, card.id, "json").data)
    assert written.items() >= {"spec": "chara_card_v2", "shelf": "top", "name": "Zoë"}.items()
    assert written["data"].items() >= {"shoe_size": 38, "extensions": {"voice": {"pitch": 2}}}.items()
    (entry,) = written["data"]["character_book"]["entries"]
    assert entry["extensions"].items() >= samples.CARD_ENTRY["extensions"].items()
    assert (entry["priority"], entry["insertion_order"], written["data"]["character_book"]["name"]) == (
        3,
        7,
        "The rock",
    )
    assert item_from(store, "again.json", written).data["book"]["entries"] == card.data["book"]["entries"]
    again = item_from(store, "again.png", store(exporting.export_item, card.id, "png").data)
    assert (again.avatar, again.data["shoe_size"], again.data["alternate_greetings"]) == (
        card.avatar,
        38,
        ["Wipe your feet."],
    )


def test_cards_of_every_version_are_read_and_each_is_kept_once(store):
    v3 = {"spec": "chara_card_v3", "data": {"name": "Third", "nickname": "Trey"}}
    compressed = png._packed(b"zTXt", b"chara\0\0" + zlib.compress(json.dumps(v3).encode()))
    files_of_it = [png_card(chara=samples.V1_CARD, ccv3=v3), PICTURE[:-12] + compressed + PICTURE[-12:]]
    files_of_it.append(zipped({"card.json": json.dumps(v3), "assets/icon/images/main.png": PICTURE}))
    (third,) = {item_from(store, "card", each).id for each in files_of_it}
    assert json.loads(store(exporting.export_item, third, "json").data)["data"]["nickname"] == "Trey"
    old = item_from(store, "old.json", {"char_name": "Old", "char_persona": "Grey", "char_greeting": "Eh \ud83d"})
    assert (old.name, old.data["description"], old.data["first_mes"]) == ("Old", "Grey", "Eh \ufffd")
    assert item_from(store, "plain.png", store(exporting.export_item, old.id, "png").data).name == "Old"


def test_a_lorebook_keeps_its_rules_both_ways(store):
    assert "sticky" in take_in(store, "Coast.json", samples.WORLD_INFO)["notes"][0]
    book = item_from(store, "Coast.json", samples.WORLD_INFO)
    tides, winter = book.data["entries"]
    assert tides.items() >= {"name": "Tides", "logic": "all", "enabled": False, "position": "before_character"}.items()
    assert winter.items() >= {"constant": True, "position": "depth", "depth": 0, "sticky": 2}.items()
    again = item_from(store, "other.json", store(exporting.export_item, book.id, "json").data)
    assert (again.name, again.data["entries"]) == ("Coast", [tides | {"uid": 0}, winter | {"uid": 1}])


def test_a_kobold_lite_story_comes_with_its_context_and_settings(store):
    answer = take_in(store, "Night.json", samples.LITE_STORY)
    left_out = ["Its pictures were left out.", "A setting was left out (top_p: should be less than or equal to 1)."]
    assert (answer["format"], answer["notes"]) == ("Kobold Lite save", left_out)
    story = store(stories.get, answer["stories"][0]["id"])
    assert (story.memory, story.note, story.note_depth) == ("A coast.", "Author's note: Be brief", 3)
    assert story.sampler == {
        "temperature": 0.7,
        "typical": 0.9,
        "stop_sequence": ["THE END", "\n\n"],
        "max_length": 200,
    }
    assert (story.bans, story.lore_scan_depth) == (["shivers", "testament"], 0)
    (entry,) = store(library.get, story.lorebooks[0]).data["entries"]
    assert (entry["keys"], entry["secondary_keys"], entry["veto_keys"]) == (["sea", "ocean"], ["salt"], ["lake"])


@pytest.mark.parametrize(
    ("settings", "chunks"),
    [
        ({"opmode": 4}, ["\n{{[INPUT]}}\nHi{{[INPUT_END]}}\n{{[OUTPUT]}}\n", "Hel", "lo: you"]),
        (None, ["\n{{[INPUT]}}\nHi\n{{[OUTPUT]}}\n", "Hello: you"]),
        ({"opmode": 4, "instruct_starttag": "\\nQ:\\n", "instruct_endtag": "\\nA:\\n"}, ["\nQ:\nHi\nA:\nHello: you"]),
        ({"opmode": 3, "chatname": "Ada", "chatopponent": "Zoë"}, ["Ada: Hi", "\nZoë: Hello: you"]),
    ],
)
def test_a_kobold_lite_chat_becomes_messages(store, settings, chunks):
    story = story_from(store, "chat.json", {"prompt": chunks[0], "actions": chunks[1:], "savedsettings": settings})
    assert (story.kind, said(store, story)) == ("chat", [("user", "Hi"), ("assistant", "Hello: you")])


def test_a_koboldai_united_save_is_read_in_order(store):
    actions = {str(number): {"Selected Text": f" {number}"} for number in (10, 2, 0)}
    save = {
        "file_version": 2,
        "story_name": "Count",
        "prompt": "Go",
        "actions": {"actions": actions},
        "adventure": True,
    }
    save |= {"authornote": "Slow", "worldinfo_v2": {"entries": {"4": {"key": ["ten"], "content": "X", "title": "Ten"}}}}
    story = story_from(store, "a.json", save)
    assert (story.title, story.kind, story.note, text_of(store, story.id)) == (
        "Count",
        "adventure",
        "Slow",
        "Go 0 2 10",
    )
    assert store(library.get, story.lorebooks[0]).data["entries"][0]["name"] == "Ten"


def test_a_sillytavern_chat_keeps_its_swipes_and_finds_its_card(store):
    card = item_from(store, "zoe.json", samples.V1_CARD)
    story = story_from(store, "chat.jsonl", samples.TAVERN_CHAT)
    asked, answered, aside = path_of(store, story.id)
    assert (answered.text, answered.reasoning, aside.hidden) == ("Two", "Hm", True)
    assert [each.text for each in store(stories.whole, story.id).nodes if each.parent == asked.id] == ["One", "Two"]
    assert (story.character, story.note, story.note_depth) == (card.id, "Storm", 1)


@pytest.fixture
def rich_story(store):
    card = item_from(store, "zoe.png", png_card(chara=samples.V2_CARD))
    attached = store(files.add, files.File.of("notes.txt", "Tides\r\n".encode("utf-16")))["id"]
    messages = chain("Read this", "Done")
    messages[0]["files"] = [attached]
    story = create(
        store, add=[node("A branch"), *messages], title="Rock", character=card.id, draft="Unsent", bans=["x"]
    )
    change(store, story, update=[{"id": messages[1]["id"], "text": "Done."}])
    scored = store(nodes.get, story, messages[1]["id"], "").model_copy(update={"scored": True})
    store(nodes.put, store(stories.get, story), scored)
    store(nodes.add_scores, story, scored.id, [{"start": 0, "end": 4, "p": 0.5, "top": [], "final_p": 1}])
    return store(stories.whole, story)


def test_a_story_goes_out_as_json_that_comes_back_whole(store, rich_story):
    other, exported = store.another(), store(exporting.export_story, rich_story.story.id, "json").data
    back = other(stories.whole, story_from(other, "rock.json", exported).id)
    assert (back.nodes, back.scores) == (rich_story.nodes, rich_story.scores)
    assert back.story.model_dump(exclude={"id", "updated"}) == rich_story.story.model_dump(exclude={"id", "updated"})
    assert other(library.own_items) == store(library.own_items)
    assert other(files.get, back.nodes[1].files[0]).data == b"Tides\n"


def test_a_story_goes_out_as_markdown_and_text(store, rich_story):
    markdown, text = (store(exporting.export_story, rich_story.story.id, form).data for form in ("markdown", "text"))
    assert markdown.decode() == "# Rock\n\n## User\n\n[Attached: notes.txt]\nRead this\n\n## Zoë\n\nDone.\n"
    assert text.decode() == "User:\n[Attached: notes.txt]\nRead this\n\nZoë:\nDone.\n"
    assert store(exporting.export_story, create(store, "story", chain("Once", " more")), "text").data == b"Once more"


def test_a_backup_restores_everything_and_replaces_nothing(store, rich_story):
    story = rich_story.story
    store(preferences.change, {"theme": "dark"})
    store(own.write_backup, backup := io.BytesIO())
    other = store.another()
    take_in(other, "backup.ZIP", backup.getvalue())
    assert (other(stories.whole, story.id), other(preferences.all_of)) == (rich_story, {"theme": "dark"})
    assert take_in(store, "backup.zip", backup.getvalue())["notes"] == ["1 of its stories was here already."]

    change(store, story.id, set={"memory": "Newer"})
    store(library.put, store(library.get, story.character).model_copy(update={"name": "Renamed"}))
    store(preferences.change, {"theme": "light"})
    restored = story_from(store, "backup.zip", backup.getvalue())
    assert take_in(store, "backup.zip", backup.getvalue())["stories"] == []
    assert (restored.title, store(library.get, restored.character).name) == ("Rock (from backup)", "Zoë")
    assert (store(stories.get, story.id).memory, store(library.get, story.character).name) == ("Newer", "Renamed")
    assert store(preferences.all_of) == {"theme": "light"}


def test_a_story_too_large_to_import_is_written_without_its_scores(store, rich_story, monkeypatch):
    story_id, other = rich_story.story.id, store.another()
    scores = [{"start": 0, "end": 1, "p": 1, "top": []}] * 5000
    store(nodes.add_scores, story_id, next(iter(rich_story.scores)), scores)
    for module in ("own", "archive", "importing"):
        monkeypatch.setattr(f"kcpp.stories.formats.{module}.LARGEST_FILE", 100_000)
    store(own.write_backup, backup := io.BytesIO())
    for content in (backup.getvalue(), store(own.export_story, story_id)):
        restored = other(stories.whole, story_from(other, "saved", content).id)
        assert [each.text for each in restored.nodes] == [each.text for each in rich_story.nodes]
        assert restored.scores == {}


def test_an_import_that_is_repeated_happens_once(store):
    assert take_in(store, "a.txt", "Once", "key") == take_in(store, "a.txt", "Once", "key")
    assert len(store(stories.summaries)) == 1


OURS = {"format": "kcpp", "version": 1}
ORPHAN = {"story": {"kind": "chat"}, "nodes": [node("Hi", "lost", created=0)]}
UNREADABLE = {
    "is empty": ("a.txt", b" \r\n"),
    "save it as UTF-8": ("a.txt", "Un café noir".encode("cp1252")),
    "binary data": ("a.bin", b"GGUF\3\0\0\0"),
    "not valid JSON.*line 1 column": ("a.JSON", '{"name": "Zoë", "first_'),
    "line 3 is not valid": ("a.jsonl", samples.TAVERN_CHAT[:200]),
    "nested too deeply": ("a.json", "[" * 100_000),
    "JSON is nested": ("a.json", '{"name": "A", "first_mes": "", "x": ' + "[" * 300 + "]" * 300 + "}"),
    "is JSON, but no": ("a.kcpps", {"model": "a.gguf", "prompt": ""}),
    "no character card in it": ("a.png", PICTURE),
    "cut short": ("a.png", png_card(chara=samples.V1_CARD)[:-40]),
    "card in this picture is damaged": ("a.png", png.with_texts(PICTURE, (), {"chara": b"e30x1"})),
    "image/jpeg": ("a.png", b"\xff\xd8\xff\xe0"),
    "a PDF": ("a.pdf", b"%PDF-1.4"),
    "`description` of the card should be text": ("a.json", samples.V1_CARD | {"description": ["a"]}),
    "no backup": ("a.docx", zipped({"word/document.xml": ""})),
    "zip is damaged": ("a.zip", zipped({"kcpp.json": "{}"})[:-9]),
    "a newer kcpp": ("a.json", OURS | {"version": 2, "novelty": 1}),
    "seed: should be a valid number": (
        "a.json",
        OURS | {"stories": [ORPHAN | {"nodes": [node("", created=0, stats={"seed": "1"})]}]},
    ),
    "no node lost": ("a.json", OURS | {"items": [{"kind": "persona", "name": "A"}], "stories": [ORPHAN]}),
}


@pytest.mark.parametrize("reason", UNREADABLE)
def test_an_unreadable_file_gets_the_reason_and_changes_nothing(store, reason):
    before = contents(store)
    with pytest.raises(RequestError, match=f"Cannot import {UNREADABLE[reason][0]}: .*{reason}"):
        take_in(store, *UNREADABLE[reason])
    assert contents(store) == before


def test_a_small_zip_cannot_unpack_without_bound(store, monkeypatch):
    monkeypatch.setattr("kcpp.stories.formats.archive.LARGEST_FILE", 1 << 20)
    with pytest.raises(RequestError, match="larger than 1 MB"):
        take_in(store, "a.zip", zipped({"kcpp.json": b" " * (2 << 20)}))


def places_in(value):
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    return [place for key in keys for place in [(value, key), *places_in(value[key])]]


def test_a_field_of_any_type_is_read_or_refused(store, rich_story):
    ours = json.loads(store(exporting.export_story, rich_story.story.id, "json").data)
    oddities = [None, True, -1, 1e30, 10**30, "", "x", [], [[]], [None], {}, {"a": {}}]

    def try_many(db):
        chance, taken = random.Random(1), 0
        for sample in [samples.V2_CARD, samples.WORLD_INFO, samples.LITE_STORY, samples.TAVERN_LINES, ours] * 120:
            holder, key = chance.choice(places_in(given := copy.deepcopy(sample)))
            holder[key] = chance.choice(oddities)
            try:
                answer = import_file(db, "a.json", io.BytesIO(json.dumps(given).encode()))
            except RequestError:
                continue
            taken += 1
            for each in answer["items"]:
                exporting.export_item(db, each["id"], "json")
            for each in answer["stories"]:
                exporting.export_story(db, each["id"], "markdown")
        return taken

    assert 200 < store(try_many) < 600
