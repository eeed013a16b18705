"""The chat and the unsent text outlive a reload."""

import pytest
from playwright.sync_api import expect


def test_chat_and_draft_survive(chat):
    chat.have_model_say("**kept**")
    before = chat.log.text_content()
    chat.box.fill("half a thought")
    chat.page.reload()
    expect(chat.log).to_have_text(before)
    expect(chat.box).to_have_value("half a thought")

    chat.have_model_say("more")
    assert chat.prompts[-1][:2] == [("user", "say [[**kept**]]"), ("assistant", "**kept**")]


def test_reply_under_way_is_kept_and_marked(chat, stream):
    stream.write("So far")
    chat.wait_for_first_words()
    chat.page.reload()
    expect(chat.reply_text).to_have_text("So far")
    expect(chat.reply).to_contain_text("Interrupted")
    expect(chat.button("Continue")).to_be_visible()


@pytest.mark.parametrize("saved", ["{broken", '{"version": 1}', '{"version": 99, "messages": 7}'])
def test_unreadable_saved_chat_gives_a_working_page(chat, saved):
    chat.page.add_init_script(f"sessionStorage.setItem('kcpp.chat', {saved!r})")
    chat.page.reload()
    chat.have_model_say("fresh")
    expect(chat.replies.locator(".markdown")).to_have_text(["fresh"])


def test_failed_save_is_shown(chat):
    chat.page.evaluate("() => { Storage.prototype.setItem = () => { throw new DOMException('full'); }; }")
    chat.have_model_say("unsaved")
    expect(chat.alert).to_contain_text("will not survive a reload")
    expect(chat.reply_text).to_have_text("unsaved")
