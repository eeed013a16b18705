"""The chat page as a user meets it."""

from playwright.sync_api import Locator, Page, Request, expect

COMPLETIONS = "**/v1/chat/completions"


class ChatPage:
    def __init__(self, page: Page, origin: str, address: str = ""):
        self.page = page
        self.origin = origin
        self.faults: list[str] = []
        self.prompts: list[list[tuple[str, str]]] = []
        """The roles and texts of each request for a reply."""

        self.box = page.get_by_role("textbox", name="Message")
        self.log = page.get_by_role("log")
        self.alert = page.get_by_role("alert")
        self.user_messages = page.get_by_role("article", name="You")
        self.replies = page.get_by_role("article", name="Reply")
        self.reply = self.replies.last
        self.reply_text = self.reply.locator(".markdown")

        page.on("request", self._note_request)
        page.on("pageerror", lambda error: self.faults.append(f"uncaught: {error}"))
        page.on("console", self._note_console_message)
        page.goto(f"{origin}/{address}")

    def button(self, name: str) -> Locator:
        return self.page.get_by_role("button", name=name, exact=True)

    def send(self, text: str) -> None:
        self.box.fill(text)
        self.box.press("Enter")

    def ask(self, text: str) -> None:
        """Sends a message and waits until its reply has ended, in whatever way."""
        earlier = self.replies.count()
        self.send(text)
        expect(self.replies.nth(earlier)).to_have_attribute("aria-busy", "false", timeout=120_000)

    def have_model_say(self, text: str) -> None:
        self.ask(f"say [[{text}]]")

    def wait_for_first_words(self) -> None:
        self.reply_text.locator("p").first.wait_for()

    def add_request_fields(self, **fields) -> None:
        """Changes the next request for a reply on its way to the server."""
        self.page.route(
            COMPLETIONS, lambda route: route.continue_(post_data=route.request.post_data_json | fields), times=1
        )

    def answer_next_request(self, **response) -> None:
        """Answers in the server's place, for what a healthy server never sends."""
        self.page.route(COMPLETIONS, lambda route: route.fulfill(**response), times=1)

    def _note_request(self, request: Request) -> None:
        if not request.url.removeprefix("blob:").startswith(f"{self.origin}/"):
            self.faults.append(f"left the origin: {request.url}")
        elif request.url.endswith("/v1/chat/completions"):
            self.prompts.append([(each["role"], each["content"]) for each in request.post_data_json["messages"]])

    def _note_console_message(self, message) -> None:
        if "Content Security Policy" in message.text:
            self.faults.append(message.text)
