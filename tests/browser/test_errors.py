"""Every failure names its cause, keeps what was typed and streamed, and can be retried."""

import re

import pytest
from playwright.sync_api import expect

from tests.browser.fed_stream import FedStream


def test_refused_request_shows_the_servers_reason(chat):
    chat.add_request_fields(temperature="hot")
    chat.have_model_say("at last")
    expect(chat.alert).to_contain_text(re.compile(r"\(400\): .*temperature"))

    chat.box.fill("typed meanwhile")
    chat.button("Retry").click()
    expect(chat.reply_text).to_have_text("at last")
    expect(chat.alert).to_have_count(0)
    expect(chat.box).to_have_value("typed meanwhile")
    assert chat.prompts[-1] == [("user", "say [[at last]]")]


@pytest.mark.parametrize(
    ("response", "shown"),
    [
        ({"status": 500, "json": {"error": {"message": "<b>The worker died</b>"}}}, "(500): <b>The worker died</b>"),
        ({"status": 502, "body": "<html>A proxy's page</html>"}, "(502): Bad Gateway"),
    ],
    ids=["json", "not json"],
)
def test_server_failure_shows_its_cause(chat, response, shown):
    chat.answer_next_request(**response)
    chat.have_model_say("hello")
    expect(chat.alert).to_contain_text(shown)
    expect(chat.button("Retry")).to_be_visible()


@pytest.mark.parametrize(
    ("fail", "shown"),
    [
        (FedStream.close, "connection to the server was lost"),
        (FedStream.break_off, "connection to the server was lost"),
        (lambda stream: stream.write_event({"error": {"message": "Out of memory"}}), "Out of memory"),
        (lambda stream: stream.write_bytes(b"data: {oops\n\n"), "not part of a reply"),
    ],
    ids=["ends early", "breaks", "error event", "garbled event"],
)
def test_failure_midway_keeps_the_text_and_retry_continues_it(chat, stream, fail, shown):
    stream.write("So far")
    fail(stream)
    expect(chat.alert).to_contain_text(shown)
    expect(chat.reply_text).to_have_text("So far")

    chat.add_request_fields(max_tokens=20)
    chat.button("Retry").click()
    expect(chat.reply).to_contain_text("20 tokens added")
    expect(chat.reply_text).to_have_text(re.compile(r"^So far.+"))
    assert chat.prompts == [[("user", "Go on"), ("assistant", "So far")]]


def test_server_that_is_gone(open_chat, start_scripted_server):
    server = start_scripted_server()
    chat = open_chat(server)
    chat.have_model_say("still here")
    server.stop()
    chat.ask("Anyone there?")
    expect(chat.alert).to_contain_text("The server cannot be reached")
    expect(chat.page.get_by_role("banner")).to_contain_text("Not connected")
    expect(chat.user_messages.last).to_have_text("Anyone there?")
    expect(chat.button("Retry")).to_be_visible()


def test_roles_still_alternate_after_an_unanswered_message(chat):
    chat.answer_next_request(status=500)
    chat.ask("First try")
    chat.have_model_say("fine")
    assert chat.prompts[-1] == [("user", "First try\n\nsay [[fine]]")]
    expect(chat.button("Retry")).to_have_count(0)
