"""Characters, personas and lorebooks, and what they put in the prompt."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility
from tests.support.app_client import Tab, chain, new_id

CARD = {
    "spec": "chara_card_v2",
    "spec_version": "2.0",
    "data": {
        "name": "<i>Mira</i>",
        "description": "{{char}} keeps the lighthouse.",
        "first_mes": "Mind the stairs.",
        "alternate_greetings": ["The lamp is out."],
        "extensions": {"kept": 1},
    },
}


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def card(page, name):
    return page.get_by_role("button", name=f"Edit {name}")


def choose_file(page, opener, name, data):
    with page.expect_file_chooser() as chooser:
        button(page.get_by_role("main").or_(page.get_by_role("dialog")), opener).click()
    chooser.value.set_files({"name": name, "mimeType": "application/octet-stream", "buffer": data})


def export(page, name, form):
    button(page, f"Actions for {name}").first.click()
    with page.expect_download() as download:
        page.get_by_role("menuitem", name=f"Export as {form}").click()
    return download.value.path().read_bytes()


def save(page):
    button(page, "Save").click()
    expect(page.get_by_role("dialog")).to_be_hidden()


def open_context(story):
    story.button("Settings").click()
    story.page.get_by_role("tab", name="Context").click()


@pytest.fixture
def library(open_chat, scripted_server):
    return open_chat(scripted_server, "#/library").page


def test_a_card_is_imported_edited_exported_and_chatted_with(library):
    page = library
    choose_file(page, "Import", "mira.JSON", json.dumps(CARD).encode())
    card(page, "<i>Mira</i>").click()
    page.get_by_label("Name", exact=True).fill("Mira")
    choose_file(page, "Add a picture", "notes.png", b"no picture")
    expect(page.get_by_role("alert")).to_contain_text("notes.png is not a picture")
    choose_file(page, "Add a picture", "face.jpg", page.screenshot(type="jpeg"))
    expect(button(page, "Change picture")).to_be_visible()
    page.get_by_role("tab", name="Greetings").click()
    button(page, "Add a greeting").click()
    page.get_by_role("textbox", name="Alternate greeting 2").fill("You again.")
    check_accessibility(page)
    save(page)
    check_accessibility(page)

    data = json.loads(export(page, "Mira", "JSON"))["data"]
    assert (data["alternate_greetings"], data["extensions"]) == (["The lamp is out.", "You again."], {"kept": 1})
    choose_file(page, "Import", "again.png", export(page, "Mira", "PNG"))
    expect(card(page, "Mira").locator("img")).to_have_count(2)

    button(page, "Chat with Mira").first.click()
    expect(page.get_by_role("article")).to_contain_text("Mind the stairs.")
    expect(page.get_by_role("article")).to_contain_text(re.compile(r"1\s*/\s*3"))


def test_edits_are_not_lost_to_a_slip_or_to_another_tab(library, scripted_server):
    page, tab, name = library, Tab(scripted_server), new_id()
    item = tab.save_item("persona", name, description="First")
    page.get_by_role("tab", name="Personas").click()
    card(page, name).click()
    page.get_by_label("Description").fill("Mine")
    page.keyboard.press("Escape")
    button(page.get_by_role("dialog", name="Discard the changes?"), "Cancel").click()
    theirs = tab.call("GET", f"library/{item}")
    body = {"client": tab.client, "rev": theirs["rev"], "kind": "persona", "name": name}
    tab.call("PUT", f"library/{item}", body | {"data": {"description": "Theirs"}})
    button(page, "Save").click()
    button(page, "Keep both").click()
    cards = card(page, name)
    expect(cards).to_have_count(2)
    assert sorted(cards.locator("small").all_text_contents()) == ["Mine", "Theirs"]

    button(page, f"Actions for {name}").first.click()
    page.get_by_role("menuitem", name="Delete").click()
    expect(cards).to_have_count(1)
    button(page, "Undo").click()
    expect(cards).to_have_count(2)


def test_memory_note_persona_and_lore_reach_the_prompt_and_its_view(open_story):
    story = open_story("The ship left Varn, at dusk.\n\nIt rained.")
    page = story.page
    open_context(story)
    page.get_by_label("Memory", exact=True).fill("MEMORY")
    page.get_by_label("Author's note").fill("NOTE")
    story.button("Character and persona").click()
    story.button("New persona").click()
    page.get_by_label("Name", exact=True).fill("Tam")
    page.get_by_label("Description").fill("PERSONA")
    save(page)

    story.button("Lorebooks").click()
    story.button("New lorebook").click()
    page.get_by_label("Name", exact=True).fill("Coast")
    for text, secondary in (("PORT", "dusk"), ("MARKET", "dawn")):
        story.button("Add entry").click()
        page.get_by_label("Text", exact=True).fill(text)
        page.get_by_label("Keys", exact=True).press_sequentially("x, /varn, a{1,2}t/i")
        story.button("Conditions").click()
        page.get_by_label("Secondary keys").fill(secondary)
    check_accessibility(page)
    save(page)
    expect(page.get_by_role("list", name="Entries that apply now").get_by_role("listitem")).to_have_count(1)
    check_accessibility(page)

    story.write()
    preview = story.stored.preview()
    page.get_by_role("button", name=f"Context: {preview['tokens']} /").click()
    view = page.get_by_role("dialog")
    expect(view).to_contain_text("tokens reused")
    shown = "".join(view.locator("pre").all_text_contents())
    assert shown == story.stored.prompt()
    assert [word in shown for word in ("MEMORY", "NOTE", "PERSONA", "PORT", "MARKET")] == [True] * 4 + [False]
    check_accessibility(page)
    story.press("Escape")

    page.get_by_label("Token budget").fill("1")
    expect(page.get_by_text("over budget")).to_be_visible()


def test_a_line_marks_the_oldest_message_in_context(open_story):
    messages = chain(*(f"Message {number}: {'word ' * 20}" for number in range(12)))
    chat = open_story(kind="chat", add=messages, sampler={"max_context_length": 700, "max_length": 50})
    line = chat.page.get_by_text("The model reads from here")
    expect(line).to_have_count(1)
    dropped = chat.stored.preview()["oldest"]["dropped"]
    expect(line.locator("xpath=following::article[1]")).to_contain_text(f"Message {dropped}:")


def test_a_deleted_character_can_still_be_taken_out_of_a_story(open_story, scripted_server):
    tab = Tab(scripted_server)
    character = tab.save_item("character", "Ghost", description="GHOST")
    tab.call("PATCH", f"library/{character}", {"deleted": True})
    story = open_story("Once", character=character)
    open_context(story)
    story.button("Character and persona").click()
    choice = story.page.get_by_label("Character", exact=True)
    expect(choice.locator(":checked")).to_have_text("A deleted character")
    choice.select_option(label="None")
    story.until(story.stored.prompt, "Once")
