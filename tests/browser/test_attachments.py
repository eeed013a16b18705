"""Files that go with a message."""

import re

from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility
from tests.support.media_files import noise, tone, wav
from tests.support.tiny_projectors import projector_of_width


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
    chat.give_files(chat.button("Attach text files"), {"cat.png": noise(1), "program.bin": b"\x7fELF\0\0\0\1\xff"})
    expect(chat.alert).to_contain_text(["This model takes no images", "program.bin"])
    expect(chat.button("Send")).to_be_disabled()


def test_images_and_audio_reach_a_model_that_takes_them(open_chat, start_scripted_server, tmp_path):
    chat = open_chat(start_scripted_server("--mmproj", projector_of_width(tmp_path / "mmproj.gguf", 64)))
    files = {"cat.png": noise(1), "bell.wav": wav(tone(440))}
    chat.give_files(chat.button("Attach text files, images or audio"), files)
    expect(chat.button("Remove bell.wav")).to_be_visible()
    check_accessibility(chat.page)
    chat.have_model_say("seen")
    expect(chat.reply_text).to_have_text("seen")
    expect(chat.user_messages.get_by_role("img", name="cat.png")).to_have_js_property("naturalWidth", 32)
    assert re.findall(r"\[(image|audio)]", chat.stored.prompt()) == ["image", "audio"]
    chat.button("bell.wav").click()
    expect(chat.page.locator("audio")).to_have_js_property("duration", 0.5)
