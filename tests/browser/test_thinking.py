"""A model's thinking is shown while it happens, and folds away for the answer."""

from playwright.sync_api import expect


def test_thinking_shows_until_the_answer_begins(chat, stream):
    stream.write("", reasoning="Let me <b>see")
    expect(chat.reply).to_contain_text("Let me <b>see")
    stream.write("Paris")
    expect(chat.reply_text).to_have_text("Paris")
    expect(chat.reply).not_to_contain_text("Let me")
    chat.reply.get_by_role("button", name="Thinking").click()
    stream.write(", France")
    expect(chat.reply_text).to_have_text("Paris, France")
    expect(chat.reply).to_contain_text("Let me <b>see")


def test_thinking_outlives_a_reload_and_stays_out_of_later_prompts(chat):
    chat.have_model_say("<think>hmm</think>Paris")
    chat.page.reload()
    chat.reply.get_by_role("button", name="Thinking").click()
    expect(chat.reply.locator(".thinking p")).to_have_text("hmm")
    chat.have_model_say("plain")
    assert chat.stored.prompt().count("hmm") == 1  # in the user's own message
    expect(chat.reply.get_by_role("button", name="Thinking")).to_have_count(0)


def test_a_reply_that_was_cut_off_in_its_thinking_goes_on_from_there(chat):
    chat.set_with_next_request(sampler={"max_length": 12})
    chat.have_model_say("<think>a long and winding thought</think>Paris")
    expect(chat.reply).to_contain_text("Cut off")
    chat.set_with_next_request(sampler={})
    chat.button("Continue").click()
    expect(chat.reply_text).to_have_text("Paris")
    chat.reply.get_by_role("button", name="Thinking").click()
    expect(chat.reply.locator(".thinking p")).to_have_text("a long and winding thought")
