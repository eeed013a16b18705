import random

from playwright.sync_api import expect

from tests.browser.accessibility import check_accessibility
from tests.browser.story_page import StoryPage
from tests.support.app_client import StoryInTab, Tab, node

ENDLESS = {"max_length": 3000}


def test_typing_is_saved_and_can_be_undone_after_a_reload(open_story):
    story = open_story()
    story.page.keyboard.type("It was night.")
    story.holds("It was night.")
    story.press("Control+Home")
    story.page.keyboard.insert_text("🌙 ")
    story.holds("🌙 It was night.")
    story.page.reload()
    story.button("Undo").click()
    story.holds("It was night.")
    story.press("Control+Shift+Z")
    story.holds("🌙 It was night.")
    expect(story.button("Redo")).to_be_disabled()
    check_accessibility(story.page)


def test_a_new_story_is_stored_with_its_first_words_and_its_last(open_chat, scripted_server):
    page = open_chat(scripted_server, "#/new/story").page
    page.get_by_role("textbox", name="Story").press_sequentially("Fog")
    page.wait_for_url("**/#/story/*")
    story = StoryPage(page, StoryInTab(Tab(scripted_server), page.url.rpartition("/")[2]))
    story.holds("Fog")
    page.keyboard.type(" rose")
    page.goto("about:blank")
    story.until(story.stored_text, "Fog rose")


def test_random_edits_undo_and_redo_through_the_same_texts(open_story):
    story, dice = open_story("one\r\ntwo 🙂 three"), random.Random(6)
    texts = [story.text()]
    for step in range(10):
        story.press("Control+Home", *["ArrowRight"] * dice.randrange(6), *["Shift+ArrowRight"] * dice.randrange(3))
        story.page.evaluate(PASTE, f"{step}é\r\n🙂"[: dice.choice([1, 2, 4, 5])])
        texts.append(story.text())
    story.holds(texts[-1])
    for key, order in (("Control+z", texts[-2::-1]), ("Control+y", texts[1:])):
        for text in order:
            story.press(key)
            story.shows(text)


PASTE = """(text) => {
    const clipboardData = new DataTransfer();
    clipboardData.setData("text/plain", text);
    document.activeElement.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
}"""


def test_paste_and_an_input_method_give_plain_text(open_story):
    story = open_story("A")
    story.page.evaluate(PASTE, "<b>b</b>\r\nc")
    keyboard = story.page.context.new_cdp_session(story.page)
    for syllables in ("に", "にほ", "にほん"):
        keyboard.send("Input.imeSetComposition", {"text": syllables, "selectionStart": 1, "selectionEnd": 1})
    keyboard.send("Input.insertText", {"text": "日本"})
    story.holds("A<b>b</b>\nc日本")


def test_replace_all_is_one_step(open_story):
    story = open_story("Ann met Ann's twin, Ann.")
    story.press("Control+f")
    story.page.get_by_role("textbox", name="Find").press_sequentially("Ann")
    story.page.get_by_role("textbox", name="Replace with").press_sequentially("Beatrice")
    check_accessibility(story.page)
    story.button("Replace all").click()
    story.holds("Beatrice met Beatrice's twin, Beatrice.")
    story.button("Undo").click()
    story.holds("Ann met Ann's twin, Ann.")
    story.button("Redo").click()
    story.holds("Beatrice met Beatrice's twin, Beatrice.")


def test_retrying_keeps_each_passage_as_a_branch(open_story):
    story = open_story("Once")
    first = story.write()
    second = story.generate(story.button("Retry").click)
    assert len(first) == len(second) == 16
    assert first != second
    story.button("Previous branch").click()
    story.holds(first)
    story.choose("More tools", "All branches")
    check_accessibility(story.page)
    story.page.get_by_role("dialog").get_by_role("button", name=second.strip()).click()
    story.holds(second)


def test_the_model_writes_at_the_marker_until_it_is_removed(open_story):
    story = open_story("HEAD TAIL")
    story.press("Control+Home", *["ArrowRight"] * 4)
    once = story.generate(lambda: story.press("Alt+Enter"))
    twice = story.write()
    assert (once[:4], once[16:]) == ("HEAD", " TAIL")
    assert (twice[:16], twice[28:]) == (once[:16], " TAIL")
    story.button("Remove marker").click()
    assert story.write()[:-12] == twice


def test_what_is_typed_while_the_model_writes_is_kept(open_story):
    story = open_story("Once", sampler=ENDLESS)
    story.press("Control+Enter")
    story.until(lambda: len(story.text()) > 10)
    story.press("Control+Home")
    story.page.keyboard.type("FIRST ")
    story.press("Escape")
    expect(story.button("Write")).to_be_visible()
    story.holds("FIRST Once" + story.replies()[0]["text"])

    story.press("Control+Enter")
    story.page.keyboard.type("SECOND ")
    story.page.evaluate("location.hash = '#/library'")
    story.until(lambda: story.stored_text().startswith("FIRST SECOND Once"))
    story.stored.stop()


def test_another_tab_s_text_appears(open_story):
    story = open_story("Once")
    added = node("Only ", story.stored.fields()["leaf"], at=0)
    story.stored.change(add=[added], set={"leaf": added["id"]})
    story.shows("Only Once")


def test_a_failure_is_shown_and_the_text_stays(open_story):
    story = open_story("Once [[!fail]]")
    story.button("Write").click()
    expect(story.page.get_by_role("alert")).to_contain_text("the script asked for a failure")
    story.holds("Once [[!fail]]")


def test_a_model_that_cannot_fill_in_names_the_switch(open_story, real_server):
    story = open_story("Head tail", server=real_server, fill_in=True)
    story.press("ArrowLeft", "Alt+Enter")
    expect(story.page.get_by_role("alert")).to_contain_text("Show what follows the marker")
    story.holds("Head tail")


def test_an_adventure_takes_turns_on_a_phone(open_story):
    phone = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
    story = open_story("A cave.", "adventure", context=phone, memory="[[>It is dark.\n> You run]]", sampler={})
    turn = story.page.get_by_role("textbox", name="Your turn")
    turn.fill("Go in")
    story.generate(story.button("Send").tap)
    story.button("Do").tap()
    story.page.get_by_role("menuitemcheckbox", name="Say").tap()
    turn.fill("Hello?")
    story.generate(lambda: turn.press("Enter"))
    story.holds('A cave.\n\n> Go in\n\nIt is dark.\n\n> You say, "Hello?"\n\nIt is dark.')
    expect(story.page.locator(".story-action")).to_have_count(2)
    assert story.page.evaluate("document.documentElement.scrollWidth") == 360
    check_accessibility(story.page)


def test_a_long_story_draws_only_its_end_and_marks_the_context(open_story, instant_server):
    nodes = []
    for number in range(2000):
        nodes.append(node(f"Part {number}. {'word ' * 98}\n\n", nodes[-1]["id"] if nodes else None))
    story = open_story(add=nodes, server=instant_server)
    expect(story.page.get_by_text("200,000 words")).to_be_visible()
    expect(story.page.get_by_text("Part 1999.")).to_be_in_viewport()
    assert len(story.text()) < 30_000
    story.page.keyboard.type("End")
    story.until(lambda: story.stored_text().endswith("\n\nEnd"))
    story.choose("More tools", "Go to the start of the context")
    expect(story.page.get_by_text("The model reads from here")).to_be_in_viewport()


def test_the_view_follows_a_growing_passage_until_the_reader_scrolls_up(open_story):
    story = open_story("Line\n" * 80, sampler=ENDLESS, scores=False)
    scroller = story.page.locator(".cm-scroller")

    def top():
        return scroller.evaluate("(box) => box.scrollTop")

    story.until(lambda: top() > 0)
    opened = top()
    story.button("Write").click()
    story.until(lambda: top() > opened + 40)
    scroller.hover()
    story.page.mouse.wheel(0, -10_000)
    story.page.mouse.wheel(0, -10_000)
    story.until(top, 0)
    status = story.page.locator(".story-facts")
    expect(status).not_to_have_text(status.text_content())
    assert top() == 0
    story.stored.stop()
