"""Editing, retrying, swiping and branching, none of which destroys text."""

import re

from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility


def test_retry_and_the_arrow_keys_move_between_versions(open_stored):
    chat = open_stored("say [[new]]", "old")
    chat.button("Write another reply").click()
    expect(chat.reply).to_contain_text(re.compile(r"new\s*2 / 2.*tokens/s"))
    expect(chat.box).to_be_focused()
    chat.box.press("ArrowLeft")
    expect(chat.reply).to_contain_text(re.compile(r"old\s*1 / 2"))
    chat.button("Next version").click()
    expect(chat.button("Next version")).to_be_focused()
    for key, shown in (("ArrowRight", "3 / 3"), ("Control+Enter", "4 / 4")):
        chat.box.press(key)
        expect(chat.reply).to_contain_text(re.compile(f"{shown}.*tokens/s"))


def test_sending_an_edited_message_starts_a_branch(open_stored):
    chat = open_stored("one", "two", "three", "four")
    chat.box.press("ArrowUp")
    editor = chat.page.get_by_role("textbox", name="Edited text")
    expect(editor).to_have_value("three")
    editor.fill("say [[other]]")
    check_accessibility(chat.page)
    editor.press("Control+Enter")
    expect(chat.texts).to_have_text(["one", "two", "say [[other]]", "other"])
    chat.button("Previous version").click()
    expect(chat.texts).to_have_text(["one", "two", "three", "four"])
    assert len(chat.stored.nodes()) == 6


def test_an_edit_in_place_keeps_the_old_text_and_can_be_continued_at_once(open_stored):
    chat = open_stored("say [[>A long way]]", "Another answer")
    chat.button("Edit", chat.reply).click()
    chat.page.get_by_role("textbox", name="Edited text").fill("A lo")
    chat.page.keyboard.press("Control+Enter")
    chat.box.press("Alt+Enter")
    expect(chat.reply_text).to_have_text("A long way")
    chat.choose("More actions", "Before the edits", chat.reply)
    chat.button("Restore").click()
    expect(chat.reply_text).to_have_text("Another answer")


def test_branching_leaves_a_way_back(open_stored):
    chat = open_stored("one", "two", "three", "four")
    chat.choose("More actions", "Branch from here", chat.replies.first)
    expect(chat.texts).to_have_text(["one", "two"])
    chat.button("Back to the later messages").click()
    expect(chat.texts).to_have_count(4)
    chat.choose("More actions", "Branch from here", chat.replies.first)
    chat.have_model_say("aside")
    expect(chat.user_messages.last).to_contain_text("2 / 2")
    assert "three" not in chat.stored.prompt()


def test_several_replies_grow_at_once_from_one_reading(open_stored):
    chat = open_stored(f"Babble, {'at length ' * 20}", "old", sampler={"max_length": 30, "temperature": 5})
    chat.choose("More actions", "Write 3 more at once", chat.reply)
    versions = chat.page.get_by_role("article", name="Version")
    expect(versions).to_contain_text(["Cut off"] * 3)
    check_accessibility(chat.page)
    written = list(chat.stored.nodes().values())[2:]
    assert sum(each["stats"]["read_tokens"] for each in written) < 2 * written[0]["stats"]["prompt_tokens"]
    chat.button("Choose version 3").click()
    expect(chat.reply).to_contain_text("3 / 4")
    chat.has_stored(leaf=written[1]["id"])


def test_hidden_and_deleted_messages_leave_the_prompt_and_come_back(open_stored):
    chat = open_stored("question", "walrus", "again", "narwhal")
    stored = chat.stored
    chat.choose("More actions", "Hide from the model", chat.replies.first)
    chat.choose("More actions", "Delete", chat.reply)
    expect(chat.texts).to_have_text(["question", "walrus", "again"])
    expect(chat.button("Get a reply")).to_be_visible()
    chat.until(lambda: re.findall("walrus|narwhal", stored.prompt()), [])
    chat.button("Undo").click()
    expect(chat.reply_text).to_have_text("narwhal")
    chat.until(lambda: re.findall("walrus|narwhal", stored.prompt()), ["narwhal"])
