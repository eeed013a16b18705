"""From a double-click to a chat, by mouse and keys."""

import contextlib

import psutil
import requests

from kcpp.launcher.ui import theme
from tests.launcher.screen import MAIN_BUTTON, SECOND_MODEL, Launcher
from tests.support.real_models import small_model
from tests.support.servers import wait_until

IN_THE_FIRST_ROW = (520, 134)


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def drive_to_a_chat(command, display, home, env):
    (models := home / ".lmstudio/models").mkdir(parents=True)
    (models / "A broken.gguf").write_text("<!DOCTYPE html>")
    (good := models / "B modèle.gguf").symlink_to(small_model())

    with contextlib.closing(Launcher(command, display, home, env)) as launcher:
        launcher.wait_for_colour(IN_THE_FIRST_ROW, theme.ACCENT_WASH[0])
        launcher.press("Return")
        launcher.wait_for_colour((220, 112), theme.DANGER_WASH[0])

        launcher.click((60, 118))  # the tab "Model"
        launcher.wait_for_colour(IN_THE_FIRST_ROW, theme.ACCENT_WASH[0])
        launcher.click(SECOND_MODEL)
        launcher.press("Tab", "Home")  # the context slider
        launcher.press("ctrl+f")
        launcher.type("--threads")
        launcher.press("Return")
        launcher.type("1")
        launcher.click(MAIN_BUTTON)

        url = launcher.wait_for_browser()
        body = {"messages": [{"role": "user", "content": "What is the capital of France?"}], "temperature": 0}
        reply = requests.post(f"{url}/v1/chat/completions", json={**body, "max_tokens": 12}, timeout=120).json()
        assert "Paris" in reply["choices"][0]["message"]["content"]
        assert requests.get(f"{url}/api/extra/true_max_context_length", timeout=60).json() == {"value": 1024}
        assert launcher.title() == "kcpp: B modèle"

        children = launcher.children()
        launcher.press("ctrl+q")
        assert launcher.process.wait(120) == 0
        wait_until(lambda: all(map(has_ended, children)))
    assert launcher.remembered()["recent"] == [str(good)]
    assert launcher.remembered()["models"] == {str(good): {"contextsize": 1024, "threads": 1}}, launcher.remembered()
