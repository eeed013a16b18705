"""The story editor as a user meets it, beside what the server has stored."""

import time

import pytest
from playwright.sync_api import expect

from tests.support.app_client import Tab, node

LINES = """() => [...document.querySelectorAll(".cm-line")]
    .map((line) => line.querySelector(".cm-placeholder") ? "" : line.textContent).join("\\n")"""


class StoryPage:
    def __init__(self, page, stored):
        self.page, self.stored = page, stored
        self.box = page.get_by_role("textbox", name="Story")
        self.tokens = page.locator(".token")
        self.card = page.get_by_role("dialog", name="Other tokens")

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def choose(self, menu, item):
        self.button(menu).click()
        self.page.get_by_role("menuitem", name=item).click()

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def text(self):
        return self.page.evaluate(LINES)

    def stored_text(self):
        """Replays the splices, which count UTF-16 units."""
        opened = self.stored.open()
        nodes, path = {each["id"]: each for each in opened["nodes"]}, []
        step = nodes.get(opened["story"]["leaf"])
        while step:
            path.append(step)
            step = nodes.get(step["parent"])
        text = b""
        for step in reversed(path):
            at = len(text) if step.get("at") is None else 2 * step["at"]
            text = text[:at] + step["text"].encode("utf-16-le") + text[at + 2 * step.get("remove", 0) :]
        return text.decode("utf-16-le")

    def until(self, read, wanted=True):
        deadline = time.monotonic() + 30
        while (found := read()) != wanted:
            assert time.monotonic() < deadline, f"{found!r} is not {wanted!r}"
            self.page.wait_for_timeout(50)

    def shows(self, text):
        self.until(self.text, text)

    def holds(self, text):
        """On the screen and on the server."""
        self.shows(text)
        self.until(self.stored_text, text)

    def replies(self):
        return [each for each in self.stored.nodes().values() if each["role"] == "assistant"]

    def generate(self, start):
        """Waits for the reply that `start` asks for, and gives the whole text."""
        earlier = len(self.replies())
        start()
        self.until(lambda: sum(each.get("status") != "writing" for each in self.replies()), earlier + 1)
        expect(self.button("Stop")).to_be_hidden()
        return self.text()

    def write(self):
        return self.generate(self.button("Write").click)


@pytest.fixture
def open_story(open_chat, scripted_server):
    def open_story(text="", kind="story", server=scripted_server, context=None, add=(), **fields):
        fields = {"sampler": {"max_length": 12, "top_k": 3}} | fields
        stored = Tab(server).create(kind, [node(text)] if text else list(add), **fields)
        story = StoryPage(open_chat(server, f"#/story/{stored.id}", **context or {}).page, stored)
        expect(story.page.get_by_role("textbox").first).to_be_visible()
        return story

    return open_story
