"""Files that go with a message."""

import base64

from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility

GIF = base64.b64decode("R0lGODlhAQABAIAAAAAAAP///ywAAAAAAQABAAACAUwAOw==")
WAV = b"RIFF\x24\0\0\0WAVEfmt \x10\0\0\0\1\0\1\0\x80\x3e\0\0\0\x7d\0\0\2\0\x10\0data\0\0\0\0"


def test_text_files_come_by_button_paste_and_drop_and_reach_the_model(chat):
    attached = chat.page.get_by_role("list", name="Attachments").get_by_role("listitem")
    chat.give_files(chat.button("Attach text files"), {"<b>.txt": "say [[from the file]]".encode("utf-16")})
    expect(chat.button("Remove <b>.txt")).to_be_visible()
    chat.paste("pasted.md", b"walrus")
    expect(chat.button("Remove pasted.md")).to_be_visible()
    chat.drop("Attach to the message", "dropped.py", b"narwhal")
    expect(chat.button("Remove dropped.py")).to_be_visible()
    chat.button("Remove pasted.md").click()
    stored = chat.stored
    chat.page.reload()
    expect(attached).to_have_text(["<b>.txt", "dropped.py"])

    chat.ask("Read these")
    expect(chat.reply_text).to_have_text("from the file")
    assert ("narwhal" in stored.prompt(), "walrus" in stored.prompt()) == (True, False)
    chat.button("<b>.txt", chat.user_messages).click()
    expect(chat.page.get_by_role("dialog").locator("pre")).to_have_text("say [[from the file]]")


def test_what_cannot_be_attached_gets_the_reason(chat):
    chat.give_files(chat.button("Attach text files"), {"cat.gif": GIF, "program.bin": b"\x7fELF\0\0\0\1\xff"})
    expect(chat.alert).to_contain_text(["This model takes no images", "program.bin"])
    expect(chat.button("Send")).to_be_disabled()


def test_images_and_audio_where_the_model_takes_them(open_chat, start_scripted_server, scripted_file):
    chat = open_chat(start_scripted_server("--mmproj", scripted_file))
    chat.give_files(chat.button("Attach text files, images or audio"), {"cat.gif": GIF, "purr.wav": WAV})
    expect(chat.button("Remove purr.wav")).to_be_visible()
    check_accessibility(chat.page)
    chat.button("Send").click()
    expect(chat.user_messages.get_by_role("img", name="cat.gif")).to_have_js_property("naturalWidth", 1)
    stored = chat.stored
    chat.until(lambda: len(stored.nodes()), 2)
    opened = stored.open()
    assert [opened["files"][each]["kind"] for each in opened["nodes"][0]["files"]] == ["image", "audio"]
    chat.button("purr.wav").click()
    expect(chat.page.locator("audio")).to_be_visible()
