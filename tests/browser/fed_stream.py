"""A reply that arrives exactly when and how a test says, for checks that must happen midway."""

import json

from tests.browser.chat_page import GENERATE, ChatPage

TAP_THE_STORYS_EVENTS = """() => {
    const realFetch = window.fetch;
    window.fetch = async (url, init) => {
        const response = await realFetch(url, init);
        if (!url.startsWith("/app/events?story")) return response;
        const transform = (chunk, controller) => {
            controller.enqueue(chunk);
            window.fedStream = controller;
        };
        return new Response(response.body.pipeThrough(new TransformStream({ transform })));
    };
}"""


def encode(event: dict) -> bytes:
    return f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


class FedStream:
    """Sends a new chat's first message, and stands in for the model. Later replies come from the server again."""

    def __init__(self, chat: ChatPage, message: str):
        self._chat, self._text = chat, ""
        held = []

        def hold(route):
            held.append(route)

        chat.page.evaluate(TAP_THE_STORYS_EVENTS)
        chat.page.route(GENERATE, hold, times=1)
        chat.send(message)
        chat.until(lambda: bool(held) and chat.page.evaluate("'fedStream' in window"))
        (self._route,) = held
        self._order = self._route.request.post_data_json
        (self._node,) = self._order["replies"]

    def text_event(self, text: str, reasoning: str = "") -> dict:
        return {"type": "text", "node": self._node, "text": text, "reasoning": reasoning, "tokens": []}

    def write_bytes(self, data: bytes) -> None:
        self._chat.page.evaluate("bytes => fedStream.enqueue(new Uint8Array(bytes))", list(data))

    def write(self, text: str, reasoning: str = "") -> None:
        self._text += text
        self.write_bytes(encode(self.text_event(text, reasoning)))

    def report_reading(self, **counts) -> None:
        self.write_bytes(encode({"type": "reading", "node": self._node, **counts}))

    def finish(self, **fields) -> None:
        """Stores the reply as if the model had written it. `fields` are its further ones, which only the page gets."""
        order = self._order
        reply = {"id": self._node, "parent": order["parent"], "role": "assistant", "text": self._text}
        change = {"client": order["client"], "add": [*order["add"], reply], "set": order["set"] | {"leaf": self._node}}
        stored = self._chat.stored
        changed = stored.tab.call("PATCH", stored.path, change | {"rev": order["rev"]})
        self._route.fulfill(json=changed)
        self._chat.wait_until_idle()
        self.write_bytes(encode(changed | {"type": "changed", "nodes": [reply | fields]}))
