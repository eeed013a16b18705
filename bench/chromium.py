"""The system's Chromium, for the browser tests and the app's benchmark."""

import os
import shutil

NAMES = ("chromium", "chromium-browser", "google-chrome")
MISSING = "Chromium is missing: install it (Debian: apt install chromium) or set KCPP_CHROMIUM to its path"
# Playwright adds --headless, --no-sandbox and a new profile. These keep Chromium from calling its maker's hosts.
FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


def find() -> str | None:
    if chosen := os.environ.get("KCPP_CHROMIUM"):
        if path := shutil.which(chosen):
            return path
        raise FileNotFoundError(f"KCPP_CHROMIUM is {chosen}, which is not a program")
    return next(filter(None, map(shutil.which, NAMES)), None)
