"""Sending, streaming, stopping and what is said under a reply."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.fed_stream import encode


def test_reply_shows_its_text_and_counts(chat):
    expect(chat.header.get_by_text("scripted", exact=True)).to_be_visible()
    chat.have_model_say("Hello there")
    expect(chat.texts).to_have_text(["say [[Hello there]]", "Hello there"])
    # One token a byte, and perhaps the end token.
    expect(chat.reply).to_contain_text(re.compile(r"1[12]\stokens\s· [\d,.]+\stokens/s\s· \d+\sof\s\d+\sprompt"))
    expect(chat.button("Continue")).to_have_count(0)
    expect(chat.box).to_have_value("")


def test_reading_shows_its_progress_and_text_appears_before_the_reply_ends(chat, stream):
    stream.report_reading(prompt_tokens=5000, reused_tokens=1000, read_tokens=1000, seconds=4)
    expect(chat.reply).to_contain_text("Reading 4,000 tokens · 12 s left")
    expect(chat.reply.get_by_role("progressbar")).to_have_js_property("position", 0.25)
    stream.write("One")
    expect(chat.reply_text).to_have_text("One")
    expect(chat.reply).not_to_contain_text("Reading")
    stream.write(" two")
    expect(chat.reply_text).to_have_text("One two")
    expect(chat.button("Stop")).to_be_visible()

    counts = {"generated_tokens": 1, "prompt_tokens": 4000, "reused_tokens": 3900, "tokens_per_second": 12.345}
    stream.finish(stats=counts | {"drafted_tokens": 40, "accepted_drafts": 30})
    expect(chat.reply).to_contain_text(
        "1 token · 12.3 tokens/s · 3,900 of 4,000 prompt tokens reused · 30 of 40 drafted tokens accepted"
    )


def test_events_may_be_split_at_any_byte(chat, stream):
    for byte in b": keep-alive\n\n" + encode(stream.text_event("é🦎")).replace(b"\n", b"\r\n"):
        stream.write_bytes(bytes([byte]))
    expect(chat.reply_text).to_have_text("é🦎")


def test_each_turn_carries_the_history_and_reuses_it(chat):
    chat.have_model_say("**first**")
    chat.have_model_say("second")
    assert re.search(r"say \[\[\*\*first\*\*]].*\*\*first\*\*.*say \[\[second]]", chat.stored.prompt(), re.DOTALL)
    expect(chat.replies.locator(".markdown")).to_have_text(["first", "second"])
    expect(chat.reply).to_contain_text(re.compile(r"· [1-9]\d*\sof\s\d+\sprompt\stokens\sreused"))


@pytest.mark.parametrize("control", ["button", "escape"])
def test_stop_keeps_the_text_and_continue_adds_to_it(chat, control):
    chat.send("Talk without end")
    chat.wait_for_first_words()
    if control == "button":
        chat.button("Stop").click()
    else:
        chat.page.keyboard.press("Escape")

    expect(chat.reply).to_contain_text("Stopped.")
    stored = chat.stored
    reply = stored.nodes()[stored.fields()["leaf"]]
    assert reply["status"] == "stopped"
    expect(chat.reply_text).to_have_text(reply["text"])

    chat.set_with_next_request(sampler={"max_length": 20})
    chat.button("Continue").click()
    expect(chat.reply).to_contain_text("Cut off by the length limit.")
    longer = stored.nodes()[reply["id"]]["text"]
    assert (longer[:-20], chat.replies.count()) == (reply["text"], 1)
    expect(chat.reply_text).to_have_text(longer)


def test_new_chat_forgets_the_history_and_back_returns_to_it(chat):
    chat.have_model_say("old")
    chat.button("New chat").click()
    expect(chat.box).to_be_focused()
    chat.have_model_say("new")
    assert "old" not in chat.stored.prompt()
    expect(chat.replies).to_have_count(1)
    chat.page.go_back()
    expect(chat.reply_text).to_have_text("old")


def test_a_reply_grows_on_while_another_chat_is_open(chat):
    chat.send("Talk without end")
    chat.wait_for_first_words()
    chat.button("New chat").click()
    expect(chat.replies).to_have_count(0)
    chat.stories.get_by_role("link", name="Writing Talk without end").first.click()
    chat.button("Stop").click()
    expect(chat.reply).to_contain_text("Stopped.")


def test_real_model_answers(open_chat, real_server):
    chat = open_chat(real_server)
    chat.button("Settings").click()
    chat.page.get_by_label("Sampler preset").select_option(label="Greedy")
    chat.page.get_by_label("Longest reply").fill("48")
    chat.ask("What is the capital of France?")
    expect(chat.reply_text).to_contain_text("Paris")
    expect(chat.reply).to_contain_text("tokens/s")
