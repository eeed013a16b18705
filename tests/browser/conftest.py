import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.chat_page import ChatPage
from tests.browser.fed_stream import FedStream
from tests.support.app_client import Tab, chain
from tests.browser.story_page import open_story  # noqa: F401 (a fixture)

CHROMIUM_NAMES = ("chromium", "chromium-browser", "google-chrome")
# Playwright adds --headless, --no-sandbox and a new profile. These keep Chromium from calling its maker's hosts.
CHROMIUM_FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

expect.set_options(timeout=20_000)


@pytest.fixture(scope="session")
def chromium_path():
    if chosen := os.environ.get("KCPP_CHROMIUM"):
        return shutil.which(chosen) or pytest.fail(f"KCPP_CHROMIUM is {chosen}, which is not a program", pytrace=False)
    for name in CHROMIUM_NAMES:
        if path := shutil.which(name):
            return path
    reason = "Chromium is missing: install it (Debian: apt install chromium) or set KCPP_CHROMIUM to its path"
    if os.environ.get("CI") == "true":
        pytest.fail(reason, pytrace=False)
    pytest.skip(reason)


# Not for the whole run: Playwright keeps an event loop running on this thread, which breaks other tests' asyncio.run.
@pytest.fixture(scope="module")
def browser(chromium_path):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium_path, args=CHROMIUM_FLAGS)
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
