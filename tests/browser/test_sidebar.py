"""The list of stories, and files that come and go."""

import json
import re

from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility
from tests.support.app_client import Tab, chain, node

CARD = {"spec": "chara_card_v2", "data": {"name": "Marisol", "first_mes": "Ahoy, {{char}} here."}}


def test_rename_duplicate_pin_and_delete_with_undo(open_stored):
    chat = open_stored("Hello", "Hi", title="Before")
    chat.choose("Actions for Before", "Rename")
    check_accessibility(chat.page)
    chat.page.keyboard.type("<i>After</i>\n")
    expect(chat.header.get_by_role("heading")).to_have_text("<i>After</i>")
    original, links = chat.stored, chat.stories.get_by_role("link", name="<i>After</i>")

    chat.choose("Actions for this chat", "Duplicate")
    expect(links).to_have_count(2)
    expect(chat.texts).to_have_text(["Hello", "Hi"])
    copy = chat.stored
    assert copy.id != original.id
    chat.choose("Actions for this chat", "Pin")
    expect(chat.stories).to_have_text(re.compile("^Pinned.*After"))

    chat.choose("Actions for this chat", "Delete")
    expect(links).to_have_count(1)
    chat.button("Undo").click()
    expect(chat.texts).to_have_text(["Hello", "Hi"])
    title = copy.fields()["title"]
    chat.choose("Actions for this chat", "Delete")
    expect(links).to_have_count(1)
    chat.choose("Preferences and backup", "Recently deleted")
    chat.button(f"Restore {title}").click()
    chat.page.keyboard.press("Escape")
    expect(links).to_have_count(2)


def test_search_leads_to_a_message_on_another_branch(chat, scripted_server):
    question, other = chain("Which animal?", "The quokka smiles.")
    Tab(scripted_server).create("chat", [question, other, node("A wombat.", question["id"], "assistant")])
    chat.box.press("Control+k")
    expect(chat.page.get_by_role("searchbox")).to_be_focused()
    chat.page.keyboard.type("quokk")
    expect(chat.stories.locator("mark")).to_have_text("quokka")
    chat.page.keyboard.press("Enter")
    expect(chat.reply_text).to_have_text("The quokka smiles.")
    chat.page.get_by_role("searchbox").fill("quokka unheardof")
    expect(chat.stories).to_have_text("Nothing was found.")


def test_each_chat_keeps_its_unsent_text_and_a_blank_one_leaves_no_entry(open_stored):
    chat = open_stored("Hello", "Hi", title="With a draft")
    chat.box.fill("unsent")
    chat.box.press("Control+Shift+O")
    expect(chat.box).to_have_value("")
    chat.box.fill("x")
    blank = chat.stored
    chat.box.fill("")
    chat.stories.get_by_role("link", name="With a draft").click()
    expect(chat.box).to_have_value("unsent")
    chat.until(lambda: blank.fields()["deleted"])


def test_an_export_and_a_backup_import_back(open_stored, start_scripted_server):
    chat = open_stored("Héllo", "Hi", server=start_scripted_server("--nodiskcache"), title="Voyagé")
    saved = {}
    for menu, item in [
        *(("Actions for this chat", f"Export as {form}") for form in ("JSON", "Markdown", "text")),
        ("Preferences and backup", "Back up everything"),
    ]:
        with chat.page.expect_download() as download:
            chat.choose(menu, item)
        saved[download.value.suggested_filename] = download.value.path().read_bytes()
    *exports, backup = saved
    assert [name.rpartition(".")[2] for name in exports] == ["json", "md", "txt"]
    assert all(name.startswith("Voyagé") and "Héllo" in saved[name].decode() for name in exports)

    original = chat.stored
    original.set(deleted=True)
    original.tab.call("DELETE", original.path)
    for name in (backup, exports[0]):
        chat.button("New chat", chat.page.get_by_role("complementary")).click()
        chat.give_files(chat.button("Import"), {name: saved[name]})
        expect(chat.texts).to_have_text(["Héllo", "Hi"])


def test_one_import_takes_what_it_can_and_gives_the_reason_for_the_rest(chat):
    files = {"BROKEN.JSON": b'{"spec": ', "card.json": json.dumps(CARD).encode("utf-16")}
    chat.give_files(chat.button("Import"), files)
    expect(chat.alert).to_contain_text(re.compile("BROKEN.JSON.*JSON"))
    expect(chat.notices).to_contain_text("“Marisol”")
    check_accessibility(chat.page)
    chat.button("Start a chat").click()
    expect(chat.reply).to_contain_text(re.compile(r"^Marisol\s*Ahoy, Marisol here."))

    chat.drop("Import", "Dropped tale.TXT", b"Once upon a time")
    expect(chat.header.get_by_role("heading")).to_have_text("Dropped tale")
