"""Looks, reach and weight of the app as a whole."""

import gzip

import pytest
from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility
from tests.browser.chat_page import PHONE

RICH = """# Title

[A link](https://elsewhere.invalid) and $x^2$

```python
def f(): return "a", 1  # b
```

| a |
|---|
| b |"""
FIRST_LOAD_BYTES = 150_000


@pytest.mark.parametrize(
    "context", [{"color_scheme": "light"}, PHONE | {"color_scheme": "dark"}], ids=["desk", "phone"]
)
def test_no_screen_has_serious_accessibility_findings(open_stored, context):
    chat = open_stored("Hello", RICH, context=context)
    expect(chat.reply.locator("math, .hljs-comment")).to_have_count(2)
    check_accessibility(chat.page)
    for opener, shown in [
        (chat.button("More actions", chat.reply).click, "Hide from the model"),
        (lambda: chat.page.keyboard.press("Control+/"), "Previous version"),
        (lambda: chat.page.keyboard.press("Control+k"), "Import"),
        (chat.button("Settings").click, "Sampler preset"),
    ]:
        opener()
        expect(chat.page.get_by_text(shown, exact=True)).to_be_visible()
        check_accessibility(chat.page)
        chat.page.keyboard.press("Escape")
        expect(chat.page.get_by_role("dialog")).to_have_count(0)


def test_menus_and_dialogs_work_by_keyboard_and_give_the_focus_back(open_stored):
    chat = open_stored("Hello", "Hi")
    opener = chat.button("Actions for this chat")
    opener.press("Enter")
    chat.page.keyboard.press("ArrowUp")
    expect(chat.page.get_by_role("menuitem", name="Delete")).to_be_focused()
    chat.page.keyboard.press("Home")
    chat.page.keyboard.press("Enter")
    expect(chat.page.get_by_role("textbox", name="Name")).to_be_focused()
    chat.page.keyboard.press("Escape")
    expect(opener).to_be_focused()

    chat.page.keyboard.press("Control+b")
    expect(chat.stories).to_have_count(0)
    chat.page.keyboard.press("Control+,")
    expect(chat.page.get_by_role("tab", name="Settings")).to_be_focused()
    chat.page.keyboard.press("ArrowRight")
    expect(chat.page.get_by_role("tab", name="Context")).to_have_attribute("aria-selected", "true")


def test_the_theme_follows_the_system_until_one_is_chosen(chat):
    root = chat.page.locator("html")
    expect(root).to_have_css("color-scheme", "light")
    chat.page.emulate_media(color_scheme="dark")
    expect(root).to_have_css("color-scheme", "dark")
    chat.choose("Preferences and backup", "Preferences")
    chat.page.get_by_label("Theme").select_option(label="Light")
    chat.page.reload()
    expect(root).to_have_css("color-scheme", "light")


def bytes_loaded(page, server):
    loaded = page.evaluate("performance.getEntriesByType('resource').map((each) => new URL(each.name).pathname)")
    answers = [server.get(path) for path in {"/", *loaded} if not path.startswith("/app/")]
    assert any(answer.url.endswith(".js") for answer in answers)
    return sum(len(gzip.compress(answer.content, 6)) for answer in answers)


def test_the_first_load_is_small_and_its_policy_strict(chat, open_story, scripted_server):
    chat.have_model_say("No code, no maths")
    assert bytes_loaded(chat.page, scripted_server) <= FIRST_LOAD_BYTES
    assert bytes_loaded(open_story("Once").page, scripted_server) <= FIRST_LOAD_BYTES

    policy = scripted_server.get("/").headers["Content-Security-Policy"]
    sources = {source for rule in policy.split(";") for source in rule.split()[1:]}
    assert "default-src 'none'" in policy
    assert sources == {"'none'", "'self'", "data:", "blob:"}
