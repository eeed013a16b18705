"""Changing, finding and deleting stories."""

import random
import time

import pytest

from kcpp._errors import RequestError
from kcpp.stories import files, library, preferences, replies, retention, stories
from kcpp.stories.errors import ConflictError
from kcpp.stories.items import ItemChange
from kcpp.stories.records import Generate
from kcpp.stories.search import search
from kcpp.stories.tree import units
from tests.stories.samples import PICTURE, change, contents, create, path_of, text_of
from tests.support.app_client import chain, node

A_MONTH_ON = time.time() + 31 * 86400


def test_two_tabs_conflict_only_over_the_same_field(store):
    story = create(store)
    seen = store(stories.get, story).rev
    for text in ("mine", "mine, longer", "mine, longer"):
        change(store, story, "one", seen, set={"memory": text})
    change(store, story, "two", seen, set={"note": "theirs", "memory": "mine, longer"})
    before = contents(store)
    with pytest.raises(ConflictError) as conflict:
        change(store, story, "two", seen, set={"memory": "theirs", "title": "New"}, add=[node("Hello")])
    assert (conflict.value.fields, contents(store)) == ({"memory": "mine, longer"}, before)
    assert change(store, story, "two", conflict.value.rev, set={"memory": "theirs"}).story.memory == "theirs"


def test_a_repeated_change_does_nothing_and_an_edit_keeps_the_old_text(store):
    story = create(store, add=(messages := chain("Helo", "Hi")))
    edit = {"update": [{"id": messages[0]["id"], "text": "Hello"}], "add": [node("Hey")]}
    rev = change(store, story, **edit).story.rev
    assert change(store, story, **edit).story.rev == rev
    assert [(each.text, each.earlier) for each in path_of(store, story)] == [("Hello", ["Helo"]), ("Hi", [])]
    with pytest.raises(ConflictError, match=messages[0]["id"]):
        change(store, story, "two", rev - 1, update=[{"id": messages[0]["id"], "text": "Hullo"}])


def test_every_earlier_text_of_a_story_can_be_had_again(store):
    chance, texts, added = random.Random(1), {None: ""}, []
    for _ in range(200):
        parent = chance.choice(list(texts)[-4:])
        before, inserted = texts[parent], "".join(chance.choices("ab é😀\n", k=chance.randrange(9)))
        start = chance.randint(0, len(before))
        end = min(start + chance.randrange(4), len(before))
        added.append(node(inserted, parent, at=units(before[:start]), remove=units(before[start:end])))
        texts[added[-1]["id"]] = before[:start] + inserted + before[end:]
    story = create(store, "story", added)
    for leaf in list(texts)[::20]:
        change(store, story, set={"leaf": leaf})
        assert text_of(store, story) == texts[leaf]


@pytest.mark.parametrize(
    ("kind", "given", "reason"),
    [
        ("story", {"add": [node("x", at=1)]}, "past the end"),
        ("story", {"add": [node("x", remove=1)]}, "past the end"),
        ("chat", {"add": [node("x", at=0)]}, "is for stories"),
        ("chat", {"add": [node("x"), node("y", "nobody")]}, "no node nobody"),
        ("chat", {"add": [node("x", files=["lost"])]}, "no file lost"),
        ("chat", {"set": {"leaf": "nobody"}}, "no node nobody"),
    ],
)
def test_a_bad_change_is_refused_whole(store, kind, given, reason):
    story = create(store, kind)
    before = contents(store)
    with pytest.raises(RequestError, match=reason):
        change(store, story, **given)
    assert contents(store) == before


def test_a_new_story_starts_from_the_preferences_and_is_named_by_its_first_line(store):
    store(preferences.change, {"new_story": {"memory": "Mine", "sampler": {"min_p": 0.1}}})
    story = create(store, "story", [first := node("Th")])
    assert store(stories.get, story).model_dump(include={"title", "memory", "sampler"}) == {
        "title": "",
        "memory": "Mine",
        "sampler": {"max_length": 200, "min_p": 0.1},
    }
    more = node("e gull\nIt flew.", first["id"])
    assert change(store, story, add=[more], set={"leaf": more["id"]}).story.title == "The gull"


def test_a_reply_that_another_process_builds_on_grows_no_more(store, monkeypatch):
    story = create(store, "story")
    store(replies.begin, story, Generate(client="one", replies=["reply"]))
    assert store(replies.save, story, "reply", {"text": "Once"}, [])
    with monkeypatch.context() as other_process:
        other_process.setattr("kcpp.stories.nodes.THIS_PROCESS", "other")
        assert path_of(store, story)[0].status == "unfinished"
        change(store, story, add=[typed := node("!", "reply", at=4)], set={"leaf": typed["id"]})
    assert store(replies.save, story, "reply", {"text": "Once more"}, []) is None
    assert text_of(store, story) == "Once!"


def test_a_duplicate_has_every_branch_and_a_life_of_its_own(store):
    story = create(store, add=[*chain("One", "Two"), node("Other")], title="Tale")
    for _ in range(2):
        assert store(stories.duplicate, story, "copy")["title"] == "Tale (copy)"
    assert store(stories.whole, "copy").nodes == store(stories.whole, story).nodes
    change(store, "copy", add=[node("More")])
    assert len(store(stories.whole, story).nodes) == 3


def found(store, query):
    results = store(search, query)
    return ["".join(f"<{bit['text']}>" if bit["hit"] else bit["text"] for bit in each["snippet"]) for each in results]


def test_search_finds_words_in_any_branch_and_follows_edits(store):
    messages = chain("Tell me of the Café", "灯台の光です")
    chat = create(store, add=[*messages, node("Other")], title="Harbour")
    assert store(search, "cafe")[0]["node"] == messages[0]["id"]
    assert found(store, "tell caf") == ["<Tell> me of the <Café>"]
    assert found(store, '"the cafe"') == ["Tell me of <the Café>"]
    assert found(store, "台の") == ["灯<台の>光です"]
    assert found(store, "harb") == ["<Harbour>"]
    assert [found(store, each) for each in ('"cafe the"', '" * (', "NEAR(a b) OR", "")] == [[]] * 4
    change(store, chat, update=[{"id": messages[0]["id"], "text": "Tell me of the inn"}])
    assert (found(store, "cafe"), len(found(store, "inn"))) == ([], 1)
    change(store, chat, set={"deleted": True})
    assert found(store, "inn") == []


def test_search_sees_a_story_as_it_now_reads(store):
    story = create(store, "story", typed := chain("The light", "house fell"), title="T")
    assert found(store, "lighthouse") == ["The <lighthouse> fell"]
    edit = node("tower", typed[-1]["id"], at=4, remove=10)
    change(store, story, add=[edit], set={"leaf": edit["id"]})
    assert (found(store, "lighthouse"), found(store, "tower")) == ([], ["The <tower> fell"])


def test_what_is_deleted_can_be_restored_for_a_month_and_what_is_used_stays(store):
    avatar, attached, _unused = (store(files.add, files.File.of(name, PICTURE))["id"] for name in "abc")
    for item in ("used", "unused"):
        store(library.save, item, ItemChange(client="c", kind="persona", name=item, avatar=avatar))
        store(library.set_deleted, item, True)
    kept, binned = create(store, add=[node("", files=[attached])], persona="used"), create(store, add=chain("Secret"))
    with pytest.raises(RequestError, match="in the bin"):
        store(retention.delete_for_good, kept)
    assert found(store, "secret")
    for story, deleted in ((kept, True), (kept, False), (binned, True)):
        change(store, story, set={"deleted": deleted})
    store(retention.remove_old)
    assert [[each["id"] for each in store(stories.summaries, bin_)] for bin_ in (False, True)] == [[kept], [binned]]
    store(retention.remove_old, A_MONTH_ON)
    assert "Secret" not in str(contents(store))
    assert [item.id for item in store(library.own_items)] == ["used"]
    assert store(lambda db: {row[0] for row in db.execute("SELECT id FROM files")}) == {avatar, attached}


def test_two_tabs_do_not_overwrite_an_item(store):
    def save(client, rev, name):
        return store(library.save, "ada", ItemChange(client=client, rev=rev, kind="persona", name=name)).rev

    assert [save("one", 0, "A"), save("one", 0, "Ad"), save("two", 0, "Ad")] == [1, 2, 2]
    with pytest.raises(ConflictError):
        save("two", 1, "Bea")
    assert save("two", 2, "Bea") == 3


def test_a_new_story_takes_neither_a_chats_system_prompt_nor_a_deleted_item(store):
    store(library.save, "gone", ItemChange(client="one", kind="persona", name="Jon", data={}))
    store(preferences.change, {"new_story": {"system_prompt": "Be brief.", "persona": "gone"}})
    assert store(stories.get, create(store)).persona == "gone"
    store(library.set_deleted, "gone", True)
    chat, story = (store(stories.get, create(store, kind)) for kind in ("chat", "story"))
    assert (chat.system_prompt, story.system_prompt, chat.persona) == ("Be brief.", "", None)
