"""A reply that arrives exactly when and how a test says, for checks that must happen midway."""

import json

from playwright.sync_api import Page

REPLACE_NEXT_REPLY = """() => {
    const realFetch = window.fetch;
    const body = new ReadableStream({ start: (controller) => { window.fedStream = controller; } });
    window.fetch = async (url, init) => {
        if (!url.endsWith("/chat/completions")) return realFetch(url, init);
        window.fetch = realFetch;
        return new Response(body);
    };
}"""


def text_event(text: str) -> dict:
    return {"choices": [{"delta": {"content": text}}]}


def encode(event: dict) -> bytes:
    return f"data: {json.dumps(event, ensure_ascii=False)}\n\n".encode()


class FedStream:
    """Stands in for the page's next reply; later ones come from the server again."""

    def __init__(self, page: Page):
        self.page = page
        page.evaluate(REPLACE_NEXT_REPLY)

    def write_bytes(self, data: bytes) -> None:
        self.page.evaluate("bytes => fedStream.enqueue(new Uint8Array(bytes))", list(data))

    def write_event(self, event: dict) -> None:
        self.write_bytes(encode(event))

    def write(self, text: str) -> None:
        self.write_event(text_event(text))

    def finish(self, **usage) -> None:
        self.write_event({"choices": [{"delta": {}, "finish_reason": "stop"}]})
        counts = {"prompt_tokens": 1, "completion_tokens": 1} | usage
        self.write_event({"choices": [], "usage": counts, "timings": {"predicted_per_second": 12.345}})
        self.write_bytes(b"data: [DONE]\n\n")
        self.close()

    def close(self) -> None:
        self.page.evaluate("fedStream.close()")

    def break_off(self) -> None:
        self.page.evaluate("fedStream.error(new TypeError('network error'))")
