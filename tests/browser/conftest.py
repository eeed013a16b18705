import os

import pytest
from playwright.sync_api import expect, sync_playwright

from bench import chromium
from tests.browser.chat_page import ChatPage
from tests.browser.fed_stream import FedStream
from tests.browser.story_page import open_story  # noqa: F401 (a fixture)
from tests.support.app_client import Tab, chain

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def chromium_path():
    if path := chromium.find():
        return path
    if os.environ.get("CI") == "true":
        pytest.fail(chromium.MISSING, pytrace=False)
    pytest.skip(chromium.MISSING)


# Not for the whole run: Playwright keeps an event loop running on this thread, which breaks other tests' asyncio.run.
@pytest.fixture(scope="module")
def browser(chromium_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path, args=chromium.FLAGS)
        yield browser
        browser.close()


@pytest.fixture
def open_chat(browser):
    """Opens a server's page. The test fails if the page throws, breaks its security policy or asks another origin."""
    chats = []

    def open_chat(server, address="", **context_options):
        chats.append(ChatPage(browser.new_context(**context_options).new_page(), server, address))
        return chats[-1]

    yield open_chat
    for chat in chats:
        chat.page.context.close()
    assert [fault for chat in chats for fault in chat.faults] == []


@pytest.fixture
def chat(open_chat, scripted_server):
    return open_chat(scripted_server)


@pytest.fixture
def stream(chat):
    """A reply that has begun in `chat` and that the test feeds by hand."""
    return FedStream(chat, "Go on")


@pytest.fixture
def open_stored(open_chat, scripted_server):
    """Opens a chat that has these messages, the user's and the model's in turn, and these fields."""

    def open_stored(*texts, server=scripted_server, context=None, **fields):
        stored = Tab(server).create("chat", chain(*texts), **fields)
        chat = open_chat(server, f"#/story/{stored.id}", **context or {})
        chat.box.wait_for()
        return chat

    return open_stored
