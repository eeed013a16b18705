from playwright.sync_api import expect

PASSWORD = "sésame ouvre-toi ✓"


def test_the_page_asks_for_the_password_once_and_then_sends_it(open_chat, start_scripted_server):
    chat = open_chat(start_scripted_server("--password", PASSWORD))
    field = chat.page.get_by_label("This server needs a password")
    expect(field).to_be_focused()
    field.fill("guess")
    field.press("Enter")
    expect(chat.alert).to_have_text("That password is not right.")

    field.fill(PASSWORD)
    chat.button("Unlock").click()
    expect(chat.box).to_be_focused()
    expect(chat.header).to_contain_text("scripted")
    chat.page.reload()
    chat.have_model_say("welcome")
    expect(chat.reply_text).to_have_text("welcome")


def test_a_message_waits_for_a_password_that_became_needed(chat):
    chat.answer_next_request(status=401, headers={"WWW-Authenticate": "Bearer"})
    chat.send("say [[kept]]")
    chat.page.get_by_label("This server needs a password").fill("key")
    chat.button("Unlock").click()
    expect(chat.reply_text).to_have_text("kept")
    expect(chat.box).to_be_visible()
