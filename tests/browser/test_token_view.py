from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility

TINTED = {"ui": {"tint": True}}


def pick_another(story):
    """Picks a token that the samplers removed, and so not the one that stands there."""
    choice = story.card.get_by_role("button").filter(has_text="removed by Top-k").filter(has_not_text="␣").first
    picked = choice.locator(".token-text").text_content()
    story.generate(choice.click)
    return picked


def test_picking_another_token_regrows_the_text_as_a_branch(open_story):
    story = open_story("Once")
    first = story.write()
    expect(story.tokens).to_have_count(0)
    story.button("Token probabilities").click()
    expect(story.tokens).to_have_count(12)
    story.tokens.nth(5).click()
    expect(story.card.get_by_text("after samplers")).to_have_count(3)
    check_accessibility(story.page)
    picked = pick_another(story)
    assert story.text().startswith(first[:9] + picked)
    expect(story.tokens).to_have_count(5 + 1 + 12)
    story.button("Previous branch").click()
    story.holds(first)


def test_regrowing_keeps_a_later_edit_before_the_token(open_story):
    story = open_story("Once", **TINTED)
    written = story.write()
    story.press("Control+Home")
    story.page.keyboard.type("Only ")
    story.press("Control+End", "ArrowLeft", "ArrowLeft", "Control+.")
    expect(story.card.locator("[aria-current=true]")).to_be_focused()
    picked = pick_another(story)
    assert story.text().startswith(f"Only {written[:-2]}{picked}")
    story.button("Previous branch").click()
    story.holds(f"Only {written}")


def test_a_selected_phrase_is_banned_and_the_text_shows_where_the_ban_stepped_in(open_story):
    story = open_story("Now: ", memory="[[>a faint smile]]", sampler={"max_length": 13})
    assert story.write() == "Now: a faint smile"
    story.press(*["Shift+ArrowLeft"] * 11)
    story.button("Ban this phrase").click()
    story.until(lambda: story.stored.fields()["bans"], ["faint smile"])
    story.button("Dismiss").click()
    assert "faint smile" not in story.generate(story.button("Retry").click)
    story.page.locator(".steered").first.click()
    expect(story.card).to_contain_text("Took back faint smile because “faint smile” is banned.")
    expect(story.card.get_by_role("button").first).to_contain_text("removed by a ban")
    story.press("Escape")
    expect(story.card).to_be_hidden()


def test_a_chat_s_reply_has_tokens_and_bans_too(open_story):
    chat = open_story(kind="chat", scores=True)
    message = chat.page.get_by_role("textbox", name="Message")
    message.fill("Hello")
    chat.generate(lambda: message.press("Enter"))
    reply = chat.page.get_by_role("article").last
    reply.locator("[aria-haspopup=menu]").last.click()
    chat.page.get_by_role("menuitemcheckbox", name="Token probabilities").click()
    chat.tokens.first.focus()
    chat.press("ArrowRight", "ArrowRight", "Enter")
    check_accessibility(chat.page)
    picked = pick_another(chat)
    old, new = chat.replies()
    assert new["parent"] == old["parent"]
    assert new["text"].startswith(old["text"][:2] + picked)

    message.fill("say [[Indeed]]")
    chat.generate(lambda: message.press("Enter"))
    chat.page.get_by_role("article").last.get_by_text("Indeed").dblclick(position={"x": 10, "y": 10})
    chat.press("Control+e")
    chat.until(lambda: chat.stored.fields()["bans"], [{"phrase": "Indeed", "whole_word": True}])
    chat.button("Undo").click()
    chat.until(lambda: chat.stored.fields()["bans"], [])


def test_a_real_model_s_tokens_cover_its_text(open_story, real_server):
    story = open_story("The capital of France is", server=real_server, sampler={"max_length": 6, "top_k": 1}, **TINTED)
    text = story.write()
    assert text.startswith("The capital of France is Paris")
    story.until(lambda: "The capital of France is" + "".join(story.tokens.all_text_contents()), text)
    story.tokens.first.click()
    picked = pick_another(story)
    assert story.text().startswith(f"The capital of France is{picked}")
