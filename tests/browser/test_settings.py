"""The settings panel."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility


@pytest.fixture
def chat(open_stored):
    chat = open_stored()
    chat.button("Settings").click()
    return chat


def field(chat, label):
    return chat.page.get_by_label(label, exact=True)


def unfold(chat, title):
    chat.page.locator(".section-title", has_text=title).click()


def test_a_preset_gives_the_values_and_changes_become_a_preset(chat):
    temperature = field(chat, "Temperature")
    field(chat, "Longest reply").fill("77")
    field(chat, "Sampler preset").select_option(label="Precise")
    expect(temperature).to_have_value("0.2")
    temperature.fill("1.25")
    field(chat, "Min-p").fill("7")
    chat.has_stored(preset="builtin-precise", sampler={"max_length": 77, "temperature": 1.25, "min_p": 1})
    chat.button("Reset Min-p").click()
    expect(field(chat, "Min-p")).to_have_value("0.1")

    chat.choose("Preset actions", "Save as a new preset")
    chat.page.keyboard.type("Mine\n")
    chat.has_stored(sampler={})
    stored = chat.stored
    saved = stored.tab.call("GET", f"library/{stored.fields()['preset']}")
    assert (saved["name"], saved["data"]["sampler"]["temperature"], saved["data"]["sampler"]["top_k"]) == (
        "Mine",
        1.25,
        40,
    )
    chat.choose("Preset actions", "Delete")
    expect(temperature).to_have_value("0.75")
    chat.button("Undo").click()
    expect(temperature).to_have_value("1.25")


def test_every_control_has_help_and_its_value_is_stored(chat):
    for title in ("Thinking", "Bans", "Reply", "Sampling", "Repetition", "Variety", "Steering", "Template"):
        unfold(chat, title)
    controls = chat.page.locator(".sampler-control")
    described = [each for group in chat.server.get("/app/controls").json()["groups"] for each in group["controls"]]
    expect(controls).to_have_count(len(described))
    assert all(controls.locator(".help").all_inner_texts())
    check_accessibility(chat.page)

    field(chat, "System prompt").fill("Be brief.")
    field(chat, "Stop at").press_sequentially("END\n\\n#")
    field(chat, "Logit bias").fill('{"5": 1')
    expect(chat.page.get_by_text("This is not valid JSON")).to_be_visible()
    field(chat, "Logit bias").press("}")
    field(chat, "Think before answering").select_option(label="Off")
    field(chat, "Thinking budget").fill("64")
    field(chat, "Instruct template").select_option("Vicuna")
    sampler = {"stop_sequence": ["END", "\n#"], "logit_bias": {"5": 1}, "reasoning_budget": 64}
    chat.has_stored(sampler=sampler, thinking=False, template="Vicuna")
    assert "Be brief.\n\nUSER: Hello" in chat.stored.prompt(draft="Hello")

    field(chat, "Replies at once").fill("2")
    chat.send("say [[>twice]]")
    expect(chat.page.get_by_role("article", name="Version")).to_have_count(2)


def test_banned_phrases_and_lists_apply(chat):
    field(chat, "Longest reply").fill("40")
    unfold(chat, "Bans")
    for typed in ("walrus", '"he"', "/a+h/"):
        field(chat, "Ban a phrase").fill(typed)
        field(chat, "Ban a phrase").press("Enter")
    chat.button("Allow /a+h/").click()
    chat.button("New ban list").click()
    field(chat, "Name").fill("Whales")
    field(chat, "Phrases").fill("narwhal\n\norca")
    chat.button("Save").click()
    expect(chat.page.get_by_role("switch", name="Whales")).to_be_checked()
    chat.has_stored(bans=["walrus", {"phrase": "he", "whole_word": True}])

    for word in ("walrus", "narwhal"):
        chat.have_model_say(f"the {word}")
        expect(chat.reply).to_contain_text("applied")
        expect(chat.reply_text).not_to_contain_text(word)

    chat.button("Actions for Whales").click()
    chat.page.get_by_role("menuitem", name="Delete").click()
    chat.page.get_by_role("switch", name="A deleted ban list").click()
    chat.has_stored(ban_lists=[])


def test_an_admin_switches_the_model_and_settings_carry_over(open_chat, start_scripted_server, scripted_file, tmp_path):
    shutil.copy(scripted_file, tmp_path / "other.gguf")
    chat = open_chat(start_scripted_server("--admin", "--admindir", tmp_path, "--adminpassword", "root"))
    chat.button("Settings").click()
    chat.button("Switch model").click()
    field(chat, "Password").fill("guess")
    chat.button("Unlock").click()
    expect(chat.page.get_by_text("That password is not right.")).to_be_visible()
    chat.page.keyboard.type("root\n")
    chat.button("other.gguf").click()
    expect(chat.header).to_contain_text("other")

    field(chat, "System prompt").fill("Always this.")
    chat.button("Start new ones with them").click()
    expect(chat.notices).to_contain_text("will start with these settings")
    chat.button("New chat").click()
    expect(field(chat, "System prompt")).to_have_value("Always this.")
    chat.have_model_say("yes")
    assert "Always this." in chat.stored.prompt()
