"""Sending, streaming, stopping and what is said under a reply."""

import re
import time

import pytest
from playwright.sync_api import expect

from tests.browser.fed_stream import encode, text_event


def test_header_names_the_model(chat):
    expect(chat.page.get_by_role("banner").get_by_text("scripted", exact=True)).to_be_visible()


def test_reply_shows_its_text_and_counts(chat):
    chat.have_model_say("Hello there")
    expect(chat.user_messages).to_have_text(["say [[Hello there]]"])
    expect(chat.reply_text).to_have_text("Hello there")
    # One token a byte, and perhaps the end token.
    expect(chat.reply).to_contain_text(re.compile(r"1[12]\stokens · [\d,.]+\stokens/s · \d+\sof\s\d+\sprompt"))
    expect(chat.button("Continue")).to_have_count(0)
    expect(chat.box).to_have_value("")


def test_text_appears_before_the_reply_ends(chat, stream):
    stream.write("One")
    expect(chat.reply_text).to_have_text("One")
    stream.write(" two")
    expect(chat.reply_text).to_have_text("One two")
    expect(chat.button("Stop")).to_be_visible()
    stream.finish()
    expect(chat.button("Send")).to_be_visible()


def test_events_may_be_split_at_any_byte(chat, stream):
    for byte in b": keep-alive\n\n" + encode(text_event("é🦎")).replace(b"\n", b"\r\n"):
        stream.write_bytes(bytes([byte]))
    expect(chat.reply_text).to_have_text("é🦎")


def test_each_turn_carries_the_history_and_reuses_it(chat):
    chat.have_model_say("**first**")
    chat.have_model_say("second")
    assert chat.prompts[-1] == [("user", "say [[**first**]]"), ("assistant", "**first**"), ("user", "say [[second]]")]
    expect(chat.replies.locator(".markdown")).to_have_text(["first", "second"])
    expect(chat.reply).to_contain_text(re.compile(r"· [1-9]\d*\sof\s\d+\sprompt\stokens\sreused"))


@pytest.mark.parametrize("control", ["button", "escape"])
def test_stop_keeps_the_text_and_cancels_on_the_server(open_chat, start_scripted_server, control):
    server = start_scripted_server()
    chat = open_chat(server)
    chat.send("Talk without end")
    chat.wait_for_first_words()
    if control == "button":
        chat.button("Stop").click()
    else:
        chat.page.keyboard.press("Escape")

    expect(chat.reply).to_contain_text("Stopped.")
    kept = chat.reply_text.inner_text()
    assert kept
    deadline = time.monotonic() + 20
    while "cancelled" not in server.output():
        assert time.monotonic() < deadline, server.output()
        time.sleep(0.05)

    chat.have_model_say("next")
    expect(chat.replies.locator(".markdown")).to_have_text([kept, "next"])


def test_continue_adds_to_a_stopped_reply(chat, stream):
    stream.write("So far")
    chat.wait_for_first_words()
    chat.button("Stop").click()
    chat.add_request_fields(max_tokens=20)
    chat.button("Continue").click()
    expect(chat.reply).to_contain_text("20 tokens added")
    expect(chat.reply_text).to_have_text(re.compile(r"^So far.+"))
    assert chat.prompts == [[("user", "Go on"), ("assistant", "So far")]]


def test_reply_cut_by_the_length_limit_says_so(chat):
    chat.ask("Talk without end")
    expect(chat.reply).to_contain_text("Cut off by the length limit.")
    expect(chat.reply).to_contain_text("1,024 tokens")
    expect(chat.button("Continue")).to_be_visible()


def test_trimmed_history_is_reported(chat, stream):
    stream.write("Short")
    stream.finish(prompt_tokens=4000, prompt_tokens_details={"cached_tokens": 3900}, trimmed_tokens=1200)
    expect(chat.reply).to_contain_text("did not see its oldest 1,200 tokens")
    expect(chat.reply).to_contain_text("1 token · 12.3 tokens/s · 3,900 of 4,000 prompt tokens reused")


def test_new_chat_forgets_the_history(chat):
    chat.have_model_say("old")
    chat.button("New chat").click()
    expect(chat.box).to_be_focused()
    chat.have_model_say("new")
    assert chat.prompts[-1] == [("user", "say [[new]]")]
    expect(chat.replies).to_have_count(1)


def test_new_chat_stops_the_reply_and_can_be_undone(chat, stream):
    stream.write("So far")
    chat.wait_for_first_words()
    chat.button("New chat").click()
    expect(chat.replies).to_have_count(0)
    chat.button("Back to the previous chat").click()
    expect(chat.reply_text).to_have_text("So far")
    expect(chat.reply).to_contain_text("Stopped.")


def test_real_model_answers(open_chat, real_server):
    chat = open_chat(real_server)
    chat.add_request_fields(temperature=0, max_tokens=48)
    chat.ask("What is the capital of France?")
    expect(chat.reply_text).to_contain_text("Paris")
    expect(chat.reply).to_contain_text("tokens/s")
