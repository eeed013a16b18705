"""The message box, by keyboard and on a phone."""

import pytest
from playwright.sync_api import expect

from tests.browser.chat_page import PHONE


def test_shift_enter_adds_a_line_and_enter_sends(chat):
    expect(chat.box).to_be_focused()
    one_line = chat.box.bounding_box()["height"]
    chat.page.keyboard.type("say")
    chat.page.keyboard.press("Shift+Enter")
    chat.page.keyboard.type("[[ok]]")
    assert chat.box.bounding_box()["height"] > one_line
    chat.page.keyboard.press("Enter")
    expect(chat.reply_text).to_have_text("ok")
    assert "say\n[[ok]]" in chat.stored.prompt()


def test_blank_message_is_not_sent(chat):
    chat.send("  \n ")
    expect(chat.button("Send")).to_be_disabled()
    expect(chat.user_messages).to_have_count(0)


@pytest.mark.parametrize("mark", [{"isComposing": True}, {"keyCode": 229}])
def test_keys_of_an_input_method_neither_stop_nor_send(chat, stream, mark):
    chat.box.fill("にほん")
    stops = []
    chat.page.on("request", lambda request: request.url.endswith("/stop") and stops.append(request))
    chat.box.dispatch_event("keydown", {"key": "Escape", **mark})
    stream.finish()
    chat.has_stored(draft="にほん")
    assert stops == []
    chat.box.dispatch_event("keydown", {"key": "Enter", **mark})
    expect(chat.box).to_have_value("にほん")
    expect(chat.user_messages).to_have_count(1)


def test_enter_during_a_reply_keeps_the_draft(chat, stream):
    chat.send("too early")
    stream.finish()
    expect(chat.button("Send")).to_be_enabled()
    expect(chat.box).to_have_value("too early")
    expect(chat.user_messages).to_have_count(1)


def test_double_click_on_send_does_not_stop_the_reply(chat):
    chat.box.fill(f"say [[{'word ' * 40}end]]")
    chat.button("Send").dblclick()
    expect(chat.reply_text).to_contain_text("end")


def test_on_a_phone_enter_adds_a_line_and_the_button_sends(open_chat, scripted_server):
    chat = open_chat(scripted_server, **PHONE)
    chat.send("say [[ok]]")
    expect(chat.box).to_have_value("say [[ok]]\n")
    chat.button("Send").tap()
    expect(chat.reply_text).to_have_text("ok")


def test_on_a_phone_wide_content_does_not_widen_the_page(open_chat, scripted_server):
    chat = open_chat(scripted_server, **PHONE)
    wide = "w" * 80
    chat.box.fill(f"say [[{wide}\n\n```\n{wide}\n```\n\n| {wide} |\n|-|\n\nend]]")
    chat.button("Send").tap()
    expect(chat.reply_text).to_contain_text("end")
    assert chat.log.evaluate("log => log.scrollWidth") <= PHONE["viewport"]["width"]
    expect(chat.button("Send")).to_be_in_viewport(ratio=1)
