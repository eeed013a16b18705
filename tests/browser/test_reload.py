"""Nothing is lost to a reload, another browser, another tab or the server's death."""

import contextlib
import re

import pytest
from playwright.sync_api import expect

from tests.browser.chat_page import SAVES
from tests.support.app_client import Tab
from tests.support.servers import Server

LONG_ENOUGH_TO_BE_SAVED = re.compile(r".{700}", re.DOTALL)


def test_chat_and_draft_survive_a_reload_and_reach_another_browser(chat, open_chat, scripted_server):
    chat.have_model_say("**kept**")
    before = chat.log.text_content()
    chat.box.fill("half a thought")
    chat.page.reload()
    for each in (chat, open_chat(scripted_server, f"#/story/{chat.stored.id}")):
        expect(each.log).to_have_text(before)
        expect(each.box).to_have_value("half a thought")


def test_a_reload_picks_up_the_reply_under_way(chat):
    chat.send("Talk without end")
    chat.wait_for_first_words()
    stored = chat.stored
    chat.page.reload()
    chat.wait_for_first_words()
    expect(chat.reply_text).not_to_have_text(chat.reply_text.inner_text())
    chat.button("Stop").click()
    expect(chat.reply).to_contain_text("Stopped.")
    expect(chat.reply_text).to_have_text(stored.nodes()[stored.fields()["leaf"]]["text"])


def test_the_app_works_without_the_browsers_storage(chat):
    refuse = "() => { throw new DOMException('off'); }"
    chat.page.add_init_script(f"Storage.prototype.setItem = Storage.prototype.getItem = {refuse}")
    chat.page.reload()
    chat.have_model_say("fresh")
    expect(chat.reply_text).to_have_text("fresh")


def test_the_page_outlives_the_servers_death(open_chat, scripted_file, tmp_path):
    with contextlib.closing(Server(scripted_file, home=tmp_path)) as first:
        chat, held = open_chat(first), []
        chat.send("Talk without end")
        expect(chat.reply_text).to_have_text(LONG_ENOUGH_TO_BE_SAVED)
        first.process.kill()
        expect(chat.alert).to_contain_text("The server cannot be reached")
        expect(chat.header).to_contain_text("Not connected")
        chat.page.route(SAVES, lambda route: held.append(route))  # noqa: PLW0108 (Playwright cannot wrap a builtin)
        chat.box.fill("typed while it was gone")
        assert chat.warns_before_closing()
        chat.until(lambda: len(held), 1)
        held[0].abort()
        chat.page.unroute(SAVES)

    with contextlib.closing(Server(scripted_file, "--port", first.url.rpartition(":")[2], home=tmp_path)):
        expect(chat.reply).to_contain_text("Unfinished")
        chat.has_stored(draft="typed while it was gone")
        expect(chat.alert).to_have_count(0)
        kept = chat.reply_text.inner_text()
        assert kept
        chat.set_with_next_request(sampler={"max_length": 20})
        chat.button("Continue").click()
        expect(chat.reply).to_contain_text("Cut off")
        expect(chat.reply_text).to_contain_text(kept)


def test_an_open_page_gives_back_what_a_backup_lacked(open_chat, scripted_file, tmp_path):
    with contextlib.closing(Server(scripted_file, home=tmp_path / "now")) as first:
        chat = open_chat(first)
        chat.have_model_say("early")
        backup = Tab(first).request("GET", "backup").content
        chat.have_model_say("late")
        first_id = next(iter(chat.stored.nodes()))
        chat.stored.change(set={"memory": "newer"}, update=[{"id": first_id, "text": "early, edited", "hidden": True}])
        expect(chat.texts.first).to_have_text("early, edited")
    with contextlib.closing(Server(scripted_file, home=tmp_path / "then")) as restoring:
        Tab(restoring).import_file("backup.zip", backup)
    with contextlib.closing(Server(scripted_file, "--port", first.url.rpartition(":")[2], home=tmp_path / "then")):
        chat.until(lambda: len(chat.stored.nodes()), 4)
        assert (chat.stored.fields()["memory"], chat.stored.nodes()[first_id]["hidden"]) == ("newer", True)
        chat.have_model_say("next")
        chat.page.reload()
        expect(chat.texts).to_contain_text(["early, edited", "early", "late", "late", "next", "next"])


def test_what_a_page_gives_back_does_not_overwrite_later_writing_unasked(open_chat, scripted_file, tmp_path):
    with contextlib.closing(Server(scripted_file, home=tmp_path / "now")) as first:
        chat = open_chat(first)
        chat.have_model_say("early")
        backup, path = Tab(first).request("GET", "backup").content, chat.stored.path
        chat.have_model_say("late")
    with contextlib.closing(Server(scripted_file, home=tmp_path / "then")) as restoring:
        (tab := Tab(restoring)).import_file("backup.zip", backup)
        tab.call("PATCH", path, {"client": tab.client, "set": {"memory": "written since"}})
    with contextlib.closing(Server(scripted_file, "--port", first.url.rpartition(":")[2], home=tmp_path / "then")):
        expect(chat.alert).to_contain_text("another tab has changed the memory")
        chat.button("Use the other tab's").click()
        chat.until(lambda: len(chat.stored.nodes()), 4)
        assert chat.stored.fields()["memory"] == "written since"


def test_a_story_that_is_in_no_backup_can_be_saved_again_from_its_page(open_chat, scripted_file, tmp_path):
    with contextlib.closing(Server(scripted_file, home=tmp_path)) as first:
        chat = open_chat(first)
        chat.have_model_say("only here")
    for backup in tmp_path.glob("backups/*"):
        backup.unlink()
    (tmp_path / "stories.sqlite").write_bytes(b"damage" * 2000)
    with contextlib.closing(Server(scripted_file, "--port", first.url.rpartition(":")[2], home=tmp_path)):
        expect(chat.alert).to_contain_text(["Only this tab does", "is damaged"])
        chat.box.fill("typed meanwhile")
        chat.button("Save it again").click()
        expect(chat.alert).to_have_count(1)
        chat.has_stored(draft="typed meanwhile")
        chat.have_model_say("next")
        chat.page.reload()
        expect(chat.texts).to_contain_text(["only here", "only here", "next", "next"])


def test_two_tabs_show_each_others_changes(open_stored, open_chat, scripted_server):
    one = open_stored("Hello", "Hi")
    other = open_chat(scripted_server, f"#/story/{one.stored.id}")
    one.have_model_say("seen twice")
    expect(other.reply_text).to_have_text("seen twice")
    other.box.fill("typed there")
    expect(one.box).to_have_value("typed there")


@pytest.mark.parametrize(("choice", "kept"), [("Keep mine", "mine"), ("Use the other tab's", "theirs")])
def test_a_clash_between_tabs_is_the_users_to_settle(open_stored, choice, kept):
    chat = open_stored()
    stored = chat.stored
    chat.page.route(SAVES, lambda route: route.abort())
    chat.box.fill("mine")
    stored.set(draft="theirs")
    chat.page.unroute(SAVES)
    expect(chat.alert).to_have_text("Not saved: another tab has changed the unsent text.")
    expect(chat.page.get_by_role("blockquote")).to_have_text("theirs")
    assert (chat.box.input_value(), stored.fields()["draft"]) == ("mine", "theirs")
    chat.button(choice).click()
    expect(chat.box).to_have_value(kept)
    chat.has_stored(draft=kept)
    expect(chat.alert).to_have_count(0)


def test_messages_sent_from_two_tabs_both_stay(open_stored):
    chat = open_stored("Hello", "Hi")
    chat.page.route(SAVES, lambda route: route.abort())
    chat.send("say [[mine]]")
    chat.stored.reply("say [[theirs]]")
    chat.page.unroute(SAVES)
    chat.button("Use the other tab's").click()
    expect(chat.reply_text).to_have_text("theirs")
    chat.button("Previous version").click()
    chat.button("Get a reply").click()
    expect(chat.texts).to_have_text(["Hello", "Hi", "say [[mine]]", "mine"])


def test_keeping_one_change_does_not_overwrite_another_unasked(open_stored):
    chat = open_stored("Hello", "Hi")
    stored = chat.stored
    chat.page.route(SAVES, lambda route: route.abort())
    chat.send("say [[mine]]")
    chat.button("Settings").click()
    chat.page.get_by_label("System prompt").fill("mine")
    stored.reply("say [[theirs]]")
    stored.set(system_prompt="theirs")
    chat.page.unroute(SAVES)
    chat.button("Keep mine").click()
    expect(chat.alert).to_contain_text("the system prompt")
    assert stored.fields()["system_prompt"] == "theirs"


def test_an_unsaved_edit_guards_the_tab_and_comes_back_after_escape(open_stored):
    chat = open_stored("Hello", "Hi")
    editor = chat.page.get_by_role("textbox", name="Edited text")
    chat.box.press("ArrowUp")
    editor.fill("A long second thought")
    assert chat.warns_before_closing()
    editor.press("Escape")
    assert not chat.warns_before_closing()
    chat.button("Undo", chat.notices).click()
    expect(editor).to_have_value("A long second thought")
