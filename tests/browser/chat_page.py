"""The app as a user meets it, beside what the server has stored."""

import re
import time

from playwright.sync_api import Locator, Page, Request, expect

from tests.support.app_client import StoryInTab, Tab

GENERATE = "**/app/stories/*/generate"
SAVES = re.compile(r"/app/stories/\w+(/generate)?$")
PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}

_DRAG = """(target, [type, name, bytes]) => {
    const files = new DataTransfer();
    files.items.add(new File([new Uint8Array(bytes)], name));
    const options = { dataTransfer: files, clipboardData: files, bubbles: true, cancelable: true };
    target.dispatchEvent(new (type === "paste" ? ClipboardEvent : DragEvent)(type, options));
}"""


class ChatPage:
    def __init__(self, page: Page, server, address: str = ""):
        self.page, self.server, self.origin = page, server, server.url
        self.faults: list[str] = []

        self.box = page.get_by_role("textbox", name="Message")
        self.log = page.get_by_role("log")
        self.alert = page.get_by_role("alert")
        self.header = page.get_by_role("banner")
        self.notices = page.get_by_role("region", name="Notices")
        self.stories = page.get_by_role("navigation", name="Stories")
        self.user_messages = page.get_by_role("article", name="You")
        self.replies = page.get_by_role("article", name="Reply")
        self.reply = self.replies.last
        self.reply_text = self.reply.locator(".markdown")
        self.texts = page.locator(".bubble, .markdown")

        page.on("request", self._note_request)
        page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error}"))
        page.on("console", self._note_console_message)
        page.goto(f"{self.origin}/{address}")

    @property
    def stored(self) -> StoryInTab:
        """The open story, as another tab would reach it."""
        expect(self.page).to_have_url(re.compile("#/story/"))
        return StoryInTab(Tab(self.server), self.page.url.rpartition("/")[2])

    def until(self, read, wanted=True) -> None:
        deadline = time.monotonic() + 20
        while read() != wanted and time.monotonic() < deadline:
            self.page.wait_for_timeout(50)
        assert read() == wanted

    def has_stored(self, **fields) -> None:
        stored = self.stored
        self.until(lambda: {name: value for name, value in stored.fields().items() if name in fields}, fields)

    def button(self, name: str, within: Locator | None = None) -> Locator:
        return (within or self.page).get_by_role("button", name=name, exact=True)

    def choose(self, menu: str, item: str, within: Locator | None = None) -> None:
        self.button(menu, within).click()
        self.page.get_by_role("menu").get_by_text(item, exact=True).click()

    def send(self, text: str) -> None:
        self.box.fill(text)
        self.box.press("Enter")

    def ask(self, text: str) -> None:
        """Sends a message and waits until its reply has ended, in whatever way."""
        self.box.wait_for()
        earlier = self.replies.count()
        self.send(text)
        expect(self.replies.nth(earlier)).to_have_attribute("aria-busy", "false", timeout=120_000)

    def have_model_say(self, text: str) -> None:
        self.ask(f"say [[{text}]]")

    def wait_for_first_words(self) -> None:
        self.reply_text.locator("p").first.wait_for()

    def wait_until_idle(self) -> None:
        expect(self.button("Send")).to_be_visible()

    def warns_before_closing(self) -> bool:
        return self.page.evaluate("!dispatchEvent(new Event('beforeunload', { cancelable: true }))")

    def set_with_next_request(self, **fields) -> None:
        """Adds to the changes that go with the next request for a reply."""

        def change(route):
            body = route.request.post_data_json
            route.continue_(post_data=body | {"set": body["set"] | fields})

        self.page.route(GENERATE, change, times=1)

    def answer_next_request(self, **response) -> None:
        """Answers in the server's place, for what a healthy server never sends."""
        self.page.route(GENERATE, lambda route: route.fulfill(**response), times=1)

    def give_files(self, button: Locator, files: dict[str, bytes]) -> None:
        with self.page.expect_file_chooser() as chooser:
            button.click()
        chooser.value.set_files([{"name": name, "mimeType": "", "buffer": data} for name, data in files.items()])

    def drop(self, zone: str, name: str, data: bytes) -> None:
        self.page.locator("main").evaluate(_DRAG, ["dragenter", name, []])
        self.page.locator(".drop-zone").get_by_text(zone, exact=True).evaluate(_DRAG, ["drop", name, list(data)])

    def paste(self, name: str, data: bytes) -> None:
        self.box.evaluate(_DRAG, ["paste", name, list(data)])

    def _note_request(self, request: Request) -> None:
        if not request.url.removeprefix("blob:").startswith(f"{self.origin}/"):
            self.faults.append(f"left the origin: {request.url}")

    def _note_console_message(self, message) -> None:
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)
