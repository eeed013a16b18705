"""A model's thinking is shown while it happens, and folds away for the answer."""

from playwright.sync_api import expect


def think(stream, text):
    stream.write_event({"choices": [{"delta": {"reasoning_content": text}}]})


def test_thinking_shows_until_the_answer_begins(chat, stream):
    think(stream, "Let me <b>see")
    expect(chat.reply).to_contain_text("Let me <b>see")
    stream.write("Paris")
    expect(chat.reply_text).to_have_text("Paris")
    expect(chat.reply).not_to_contain_text("Let me")
    chat.button("Thinking").click()
    stream.finish()
    expect(chat.reply).to_contain_text("Let me <b>see")


def test_thinking_outlives_a_reload_and_stays_out_of_later_prompts(chat):
    chat.have_model_say("<think>hmm</think>Paris")
    chat.page.reload()
    chat.button("Thinking").click()
    expect(chat.reply.locator(".thinking p")).to_have_text("hmm")
    with chat.page.expect_request("**/chat/completions") as asked:
        chat.have_model_say("plain")
    assert asked.value.post_data_json["messages"][1] == {"role": "assistant", "content": "Paris"}
    expect(chat.reply.get_by_role("button", name="Thinking")).to_have_count(0)


def test_a_reply_that_was_cut_off_in_its_thinking_goes_on_from_there(chat):
    chat.add_request_fields(max_tokens=12)
    chat.have_model_say("<think>a long and winding thought</think>Paris")
    expect(chat.reply).to_contain_text("Cut off")
    chat.button("Continue").click()
    expect(chat.reply_text).to_have_text("Paris")
    chat.button("Thinking").click()
    expect(chat.reply.locator(".thinking p")).to_have_text("a long and winding thought")
