"""Replies in the browser app: written by the server, saved as they come, and never at the cost of other text."""

import contextlib
import itertools
import sqlite3

import pytest

from kcpp.stories.schema import MIGRATIONS
from tests.support.app_client import StoryInTab, Tab, chain, new_id, node
from tests.support.servers import Server, wait_until

ENDLESS = {"ban_eos_token": True, "max_length": 100_000}


@pytest.fixture
def tab(scripted_server):
    return Tab(scripted_server)


def test_a_reply_is_stored_with_its_counts_and_names_the_chat(tab):
    story = tab.create()
    first = story.reply("Greet me [[Hello there]]")
    assert (first["text"], first["role"], "status" in first) == ("Hello there", "assistant", False)
    assert first["stats"].items() >= {"model": "scripted", "generated_tokens": 12}.items()
    assert first["stats"]["accepted_drafts"] <= first["stats"]["drafted_tokens"]
    assert story.fields().items() >= {"leaf": first["id"], "title": "Greet me [[Hello there]]"}.items()
    second = story.reply("[[Again]]")
    assert second["stats"]["reused_tokens"] >= first["stats"]["prompt_tokens"] + len("Hello there")


def test_a_second_tab_picks_up_a_reply_with_no_gap_and_can_stop_it(tab):
    story = tab.create(sampler=ENDLESS)
    (reply,) = story.begin("Go on")
    wait_until(lambda: story.nodes()[reply]["text"])
    assert next(each for each in tab.call("GET", "stories")["stories"] if each["id"] == story.id)["writing"]
    other = StoryInTab(Tab(tab.server), story.id)
    with other.events() as events:
        seen = next(events)["nodes"][-1]
        assert (seen["id"], seen["status"]) == (reply, "writing")
        text = seen["text"] + "".join(each["text"] for each in itertools.islice(events, 3))
        other.stop()
        while (event := next(events))["type"] != "changed":
            text += event.get("text", "")
    assert event["nodes"] == [story.nodes()[reply]]
    assert (event["nodes"][0]["text"], event["nodes"][0]["status"]) == (text, "stopped")


def test_swipes_grow_from_one_reading_and_stop_one_by_one(tab):
    story = tab.create(sampler=ENDLESS)
    replies = story.begin(f"{new_id()} " * 10, count=3)
    wait_until(lambda: all(len(story.nodes()[each]["text"]) > 20 for each in replies))
    story.stop(nodes=replies[:1])
    assert [story.nodes()[each]["status"] for each in replies] == ["stopped", "writing", "writing"]
    story.stop()
    swipes = [story.nodes()[each] for each in replies]
    assert len({each["text"][:20] for each in swipes}) == 3
    assert len({each["parent"] for each in swipes}) == 1
    assert sum(each["stats"]["read_tokens"] for each in swipes) < 1.2 * swipes[0]["stats"]["prompt_tokens"]


def test_continuing_adds_to_a_reply_and_a_repeated_request_adds_nothing(tab):
    story = tab.create(sampler={"max_length": 5})
    order = {"add": [asked := node("[[one two three four]]")], "parent": asked["id"], "replies": [new_id()]}
    reply = story.reply(**order)
    assert (reply["text"], reply["status"]) == ("one t", "length")
    assert story.reply(**order) == reply
    for _ in range(2):
        longer = story.reply(**{"continue": reply["id"], "length": 5})
        assert (longer["text"], longer["stats"]["generated_tokens"]) == ("one two th", 10)
    assert len(story.nodes()) == 2


def test_thinking_is_kept_apart_and_has_a_switch_and_a_budget(tab):
    story = tab.create(scores=True)
    reply = story.reply("[[<think>a b c</think>a b 😀]]")
    assert (reply["reasoning"], reply["text"]) == ("a b c", "a b 😀")
    spans = [(each["start"], each["end"]) for each in story.scores(reply["id"])]
    assert spans == [(0, 1), (1, 2), (2, 3), (3, 4), (4, 6)]
    story.set(sampler={"reasoning_budget": 3, "max_length": 30})
    assert story.reply(parent=reply["parent"])["reasoning"] == "a b"
    story.set(thinking=False)
    assert "reasoning" not in story.reply(parent=reply["parent"])


def test_scores_say_what_removed_a_candidate_and_where_a_ban_stepped_in(tab):
    bans = tab.save_item("ban_list", "Pets", phrases=["cat"])
    story = tab.create("story", ban_lists=[bans], preset="builtin-balanced", sampler={"max_length": 8, "top_k": 2})
    reply = story.reply("[[a cat sat]]")
    tokens = story.scores(reply["id"])
    assert reply["stats"]["rewinds"] == {"cat": 1}
    assert [each["start"] for each in tokens] == list(range(8))
    assert (tokens[0]["p"], tokens[0]["top"][0]["text"], tokens[0]["top"][-1]["removed_by"]) == (1, "a", "top_k")
    assert tokens[2]["detours"] == [{"ban": "cat", "discarded": "cat"}]
    assert (tokens[2]["top"][0]["text"], tokens[2]["top"][0]["removed_by"]) == ("c", "ban")


def test_a_reply_regrows_from_a_picked_token_beside_the_old_one(tab):
    story = tab.create("story", sampler={"max_length": 6, "temperature": 0})
    old = story.reply("once")
    tokens = story.scores(old["id"])
    picked = tokens[3]["top"][2]
    new = story.reply(parent=old["parent"], start=old["text"][:3] + picked["text"], scores_from=old["id"])
    regrown = story.scores(new["id"])
    assert (len(new["text"]), story.nodes()[old["id"]]) == (10, old)
    assert regrown[:3] == tokens[:3]
    assert (regrown[3]["p"], regrown[3]["top"]) == (picked["p"], tokens[3]["top"])
    assert [each["start"] for each in regrown] == list(range(10))


def test_an_end_token_is_marked_among_the_candidates(tab):
    story = tab.create("story", sampler={"max_length": 3, "ban_eos_token": True})
    best = story.scores(story.reply("[[ab]]")["id"])[2]["top"][0]
    assert best.items() >= {"text": "", "end": True}.items()


def test_a_story_grows_at_a_marker_and_an_adventure_stops_before_the_next_action(tab):
    story = tab.create("story", [node("😀 [[>middle]] end")])
    assert story.prompt(at=15) == "😀 [[>middle]] "
    assert story.reply(at=15)["text"] == "middle"
    story.set(fill_in=True)
    assert story.preview(at=15)["sections"][-1]["text"] == "middleend"
    assert tab.create("adventure").reply("[[>It opens.\n> You enter]]")["text"] == "It opens."


def test_a_marker_s_reply_reads_what_follows_only_when_it_fills_in(tab):
    story = tab.create("story", [node("Head tail")], sampler={"max_length": 2})
    root = story.fields()["leaf"]

    def tokens_read(**fields):
        story.set(**fields)
        return story.reply(parent=root, at=5)["stats"]["prompt_tokens"]

    plain = tokens_read()
    assert tokens_read(fill_in=True) == plain + len("tail") + 3 == story.preview(leaf=root, at=5)["tokens"]
    assert tokens_read(instruct=True) == story.preview(leaf=root, at=5)["tokens"]
    assert story.prompt(leaf=root, at=5).endswith("Head ")
    assert "Write the story" in story.prompt(leaf=root, at=5)


def test_a_reply_adds_no_line_breaks_to_a_blank_line(tab):
    story = tab.create("story")
    reply = story.reply("[[\n\n\n\nOne\n\nTwo]]\n\n")
    assert (reply["text"], len(story.scores(reply["id"]))) == ("One\n\nTwo", 8)
    assert story.reply("[[\n\nThree]]")["text"] == "\n\nThree"
    assert tab.create("story", instruct=True, memory="[[>\nFour]]").reply("Once\n\n")["text"] == "Four"


def test_text_cannot_build_on_a_reply_that_still_grows(tab):
    story = tab.create("story", sampler=ENDLESS)
    (reply,) = story.begin("once")
    refused = tab.request("PATCH", story.path, story.body(add=[node("more", reply)]))
    assert (refused.status_code, "still being written" in refused.text) == (400, True)
    story.set(deleted=True)
    assert story.ended(reply)["status"] == "stopped"


@pytest.mark.parametrize(
    ("text", "fields", "reason"),
    [
        ("[[!fail]]", {}, "the script asked for a failure"),
        ("word " * 100, {"sampler": {"max_context_length": 256}}, "leaves no room for a reply in a context of 256"),
        ("Hello", {"sampler": {"grammar": "root ::= ("}}, "grammar"),
        ("Hello", {"template": "Nonesuch"}, "one of Alpaca"),
    ],
)
def test_a_failed_reply_has_the_reason_and_the_question_stays(tab, text, fields, reason):
    story = tab.create(**fields)
    reply = story.reply(text)
    assert (reply["status"], reason in reply["error"]) == ("error", True), reply
    assert story.nodes()[reply["parent"]]["text"] == text


def outlast_a_store_that_refuses(story, path):
    with story.events() as events, contextlib.closing(sqlite3.connect(path)) as db:
        (reply,) = story.begin("Go on")
        next(event for event in events if event["type"] == "text")
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS) + 1}")
        assert "newer kcpp" in next(event for event in events if event["type"] == "unsaved")["message"]
        assert story.tab.request("PATCH", story.path, story.body(set={"draft": "a"})).status_code == 507
        story.stop()
        db.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")
    saved = story.ended(reply)
    assert (saved["status"], len(saved["text"])) == ("stopped", saved["stats"]["generated_tokens"])


def test_the_words_so_far_outlive_the_server_or_a_failed_save_and_can_be_continued(scripted_file, tmp_path):
    script = "the quick brown fox " * 150
    with contextlib.closing(Server(scripted_file, home=tmp_path)) as killed:
        story = Tab(killed).create(add=chain(f"[[{script}]]"), scores=True)
        (reply,) = story.begin()
        wait_until(lambda: story.nodes()[reply].get("scored"))
        killed.process.kill()
        killed.process.wait()
    with contextlib.closing(Server(scripted_file, home=tmp_path)) as interrupted:
        story = StoryInTab(Tab(interrupted), story.id)
        kept = story.nodes()[reply]
        assert (kept["status"], script.startswith(kept["text"])) == ("unfinished", True)
        assert len(story.scores(reply)) == len(kept["text"]) > 0
        outlast_a_store_that_refuses(story.tab.create(sampler=ENDLESS), tmp_path / "stories.sqlite")
        with story.events() as events:
            story.begin(**{"continue": reply})
            next(event for event in events if event["type"] == "text")
            assert interrupted.stop() == 0
            (last,) = [event for event in events if event["type"] == "changed"][-1]["nodes"]
    assert (last["status"], script.startswith(last["text"])) == ("unfinished", True)
    assert len(last["text"]) > len(kept["text"])
    with contextlib.closing(sqlite3.connect(tmp_path / "stories.sqlite")) as db:
        assert db.execute("SELECT text FROM nodes WHERE id = ?", (reply,)).fetchone() == (last["text"],)
