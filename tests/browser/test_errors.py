"""Every failure names its cause, keeps what was typed and streamed, and can be retried."""

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility
from tests.browser.chat_page import GENERATE, SAVES
from tests.browser.fed_stream import FedStream


def test_a_reply_that_the_model_refuses_shows_the_reason_and_is_retried_in_place(chat):
    chat.set_with_next_request(sampler={"grammar": "root ::= oops"})
    chat.have_model_say("at last")
    expect(chat.alert).to_contain_text("oops")
    check_accessibility(chat.page)

    chat.box.fill("typed meanwhile")
    chat.set_with_next_request(sampler={})
    chat.button("Retry").click()
    expect(chat.reply_text).to_have_text("at last")
    expect(chat.alert).to_have_count(0)
    expect(chat.box).to_have_value("typed meanwhile")
    assert len(chat.stored.nodes()) == 2


def test_a_refused_change_can_be_discarded_without_losing_the_message(chat):
    chat.set_with_next_request(note_depth="deep")
    chat.send("say [[kept]]")
    expect(chat.alert).to_contain_text("note_depth")
    chat.button("Discard the change").click()
    expect(chat.box).to_have_value("say [[kept]]")
    chat.ask(chat.box.input_value())
    expect(chat.texts).to_have_text(["say [[kept]]", "kept"])


def test_discarding_a_refused_setting_keeps_what_was_written_since(open_story):
    story = open_story("Once")
    story.button("Settings").click()
    story.page.locator(".section-title", has_text="Steering").click()
    story.page.get_by_label("Logit bias", exact=True).fill("5")
    expect(story.page.get_by_role("alert")).to_contain_text("logit_bias")
    story.box.press_sequentially(" upon a time")
    story.page.evaluate("dispatchEvent(new Event('pagehide'))")
    story.button("Discard the change").click()
    story.holds("Once upon a time")
    assert "logit_bias" not in story.stored.fields()["sampler"]

    story.page.route(SAVES, lambda route: route.fulfill(status=400, json={"error": {"message": "No"}}))
    story.box.press("!")
    story.button("Discard the change").click()
    story.button("Cancel").click()
    story.page.unroute(SAVES)
    story.button("Try again").click()
    story.holds("Once upon a time!")


@pytest.mark.parametrize(
    ("response", "shown"),
    [
        ({"status": 507, "json": {"error": {"message": "<b>The disk is full</b>"}}}, "<b>The disk is full</b>"),
        ({"status": 502, "body": "<html>A proxy's page</html>"}, "502 Bad Gateway"),
    ],
    ids=["json", "not json"],
)
def test_a_failed_save_is_shown_and_retried_by_itself(chat, response, shown):
    chat.page.route(SAVES, lambda route: route.fulfill(**response))
    chat.send("say [[hello]]")
    expect(chat.alert).to_contain_text(shown)
    chat.box.fill("and more")
    chat.page.unroute(SAVES)
    expect(chat.texts).to_have_text(["say [[hello]]", "hello"])
    expect(chat.alert).to_have_count(0)
    chat.has_stored(draft="and more")


def test_a_message_whose_answer_was_lost_is_not_sent_twice(chat):
    def lose_the_answer(route):
        route.fetch()
        route.abort()

    chat.page.route(GENERATE, lose_the_answer, times=1)
    chat.have_model_say("once")
    chat.box.fill("next")
    chat.has_stored(draft="next")
    assert [each["text"] for each in chat.stored.nodes().values()] == ["say [[once]]", "once"]


def test_unsaved_changes_follow_the_user_to_another_chat_and_guard_the_tab(open_stored):
    chat = open_stored(title="Left behind")
    stored = chat.stored
    chat.page.route(SAVES, lambda route: route.abort())
    chat.box.fill("not lost")
    chat.button("New chat").click()
    expect(chat.alert).to_contain_text("“Left behind” is not saved yet")
    assert chat.warns_before_closing()
    chat.page.unroute(SAVES)
    chat.until(lambda: stored.fields()["draft"], "not lost")


@pytest.mark.parametrize(
    "fail", ["fedStream.terminate()", "fedStream.error(new TypeError())", "fedStream.enqueue(garbled)"]
)
def test_a_broken_event_stream_is_mended(chat, fail):
    FedStream(chat, "Go on").finish()
    chat.page.evaluate(f"() => {{ const garbled = new TextEncoder().encode('data: {{oops\\n\\n'); {fail}; }}")
    chat.have_model_say("mended")
    expect(chat.reply_text).to_have_text("mended")
    expect(chat.alert).to_have_count(0)


def test_a_message_after_an_unanswered_one_is_answered(chat):
    chat.ask("First try [[!fail]]")
    expect(chat.alert).to_be_visible()
    chat.have_model_say("fine")
    expect(chat.reply_text).to_have_text("fine")
    expect(chat.button("Retry")).to_have_count(0)


def test_an_address_of_no_story_says_so(open_chat, scripted_server):
    chat = open_chat(scripted_server, "#/story/never-was")
    expect(chat.alert).to_contain_text("story")
    chat.button("New chat", chat.page.get_by_role("main")).click()
    expect(chat.box).to_be_focused()
    expect(chat.alert).to_have_count(0)


def test_a_model_that_keeps_crashing_is_told_above_the_chat_until_it_is_back(open_chat, start_scripted_server):
    chat = open_chat(server := start_scripted_server("--admin"))
    chat.box.wait_for()
    for _ in range(5):
        server.post("/v1/completions", {"prompt": "[[!abort]]"})
    expect(chat.alert).to_contain_text("The model crashed 5 times in a row")
    check_accessibility(chat.page)
    chat.button("Dismiss").click()
    expect(chat.alert).to_have_count(0)
    chat.page.reload()
    expect(chat.alert).to_have_count(1)
    server.post("/api/admin/reload_config", {"filename": "initial_model"})
    expect(chat.alert).to_have_count(0)
