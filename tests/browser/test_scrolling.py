"""The view follows new text only from the bottom."""

import pytest
from playwright.sync_api import expect

TWO_FRAMES = "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"


def write_screenful(chat, stream, last_line):
    """Returns the last line once the page has had time to scroll to it."""
    stream.write("filler\n\n" * 30 + f"{last_line}\n\n")
    line = chat.reply_text.get_by_text(last_line)
    line.wait_for()
    chat.page.evaluate(TWO_FRAMES)
    return line


@pytest.fixture
def scrolled_up(chat, stream):
    expect(write_screenful(chat, stream, "first mark")).to_be_in_viewport()
    chat.log.hover()
    chat.page.mouse.wheel(0, -10_000)
    expect(chat.user_messages).to_be_in_viewport()


@pytest.mark.usefixtures("scrolled_up")
class TestAfterScrollingUp:
    def test_new_text_leaves_the_view_alone(self, chat, stream):
        expect(write_screenful(chat, stream, "second mark")).not_to_be_in_viewport()
        expect(chat.user_messages).to_be_in_viewport()

    def test_latest_button_follows_again(self, chat, stream):
        chat.button("Latest").click()
        expect(write_screenful(chat, stream, "second mark")).to_be_in_viewport()

    def test_scrolling_back_down_follows_again(self, chat, stream):
        chat.log.press("End")
        expect(chat.button("Latest")).to_have_count(0)
        expect(write_screenful(chat, stream, "second mark")).to_be_in_viewport()

    def test_sending_goes_to_the_bottom(self, chat, stream):
        stream.finish()
        chat.have_model_say("down here")
        expect(chat.reply_text).to_be_in_viewport()


def test_text_holds_still_while_the_mouse_is_down(chat, stream):
    held = write_screenful(chat, stream, "first mark")
    held.hover()
    chat.page.mouse.down()
    latest = write_screenful(chat, stream, "second mark")
    expect(held).to_be_in_viewport()
    chat.page.mouse.up()
    expect(latest).to_be_in_viewport()


def test_a_long_chat_draws_only_what_is_near_and_search_finds_the_rest(open_stored):
    texts = [f"Message {number}" for number in range(5000)]
    texts[1234] = "The only xylophonist"
    chat = open_stored(*texts)
    messages = chat.log.get_by_role("article")
    expect(chat.log.get_by_text("Message 4999")).to_be_in_viewport()

    for _ in range(6):
        top = chat.texts.first.inner_text().strip()
        chat.log.evaluate("log => log.scrollTo(0, 0)")
        expect(chat.texts.first).not_to_have_text(top)
        expect(chat.log.get_by_text(top, exact=True)).to_be_in_viewport()
    assert messages.count() <= 100

    chat.page.get_by_role("searchbox").fill("xylophon")
    chat.stories.get_by_role("link", name="xylophonist").click()
    expect(chat.log.get_by_text("The only xylophonist")).to_be_in_viewport()
    bottom = chat.texts.last.inner_text().strip()
    chat.log.evaluate("log => log.scrollTo(0, log.scrollHeight)")
    expect(chat.texts.last).not_to_have_text(bottom)
    expect(chat.log.get_by_text(bottom, exact=True)).to_be_in_viewport()

    chat.button("Latest").click()
    expect(chat.log.get_by_text("Message 4999")).to_be_in_viewport()
