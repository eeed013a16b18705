"""A virtual display, and a launcher on it that gets real mouse and key events."""

import contextlib
import json
import os
import shutil
import subprocess

import psutil
import pytest
from PIL import ImageGrab

from tests.support.servers import wait_until

# Places in the window, which has a fixed first size.
SECOND_MODEL, MAIN_BUTTON = (330, 184), (860, 628)


@contextlib.contextmanager
def virtual_display(size="1280x800"):
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        reason = "Xvfb and xdotool are not installed"
        pytest.fail(reason) if os.environ.get("CI") == "true" else pytest.skip(reason)
    command = ["Xvfb", "-displayfd", "1", "-noreset", "-nolisten", "tcp", "-screen", "0", f"{size}x24"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


class Launcher:
    """`home` is the user's home folder. The browser only notes the address that it was given."""

    def __init__(self, command, display, home, env, **remembered):
        self.display, self.home, self.data = display, home, home / "data"
        self.data.mkdir(parents=True, exist_ok=True)
        if not (self.data / "launcher.json").exists():
            stored = {"format": 1, "shared": {"launch": True, "port": 0}, **remembered}
            (self.data / "launcher.json").write_text(json.dumps(stored))
        (browser := home / "browser").write_text('#!/bin/sh\necho "$1" >> "$0.txt"\n')
        browser.chmod(0o755)
        env = {name: value for name, value in env.items() if not name.startswith(("HF_H", "XDG_", "GDK_"))}
        env |= {"DISPLAY": display, "HOME": str(home), "KCPP_HOME": str(self.data), "BROWSER": f'"{browser}" %s'}
        env |= {"OLLAMA_MODELS": str(home / ".ollama/models")}
        with (home / "errors.txt").open("w") as errors:
            self.process = subprocess.Popen(list(map(str, command)), env=env, stdin=subprocess.DEVNULL, stderr=errors)
        self.window = self.wait(lambda: self.xdotool("search", "--onlyvisible", "--name", "^kcpp")).split()[0]
        self.xdotool("windowfocus", self.window)

    def wait(self, condition):
        def is_met():
            assert self.process.poll() is None, self.errors()
            return condition()

        return wait_until(is_met, 120)

    def errors(self):
        return (self.home / "errors.txt").read_text()

    def remembered(self):
        return json.loads((self.data / "launcher.json").read_text())

    def xdotool(self, *words):
        env = {**os.environ, "DISPLAY": self.display}
        return subprocess.run(
            ["xdotool", *map(str, words)], env=env, capture_output=True, text=True, check=False
        ).stdout

    def click(self, place):
        self.xdotool("mousemove", "--window", self.window, *place, "click", 1)

    def press(self, *keys):
        self.xdotool("key", *keys)

    def type(self, text):
        self.xdotool("type", "--", text)

    def title(self):
        return self.xdotool("getwindowname", self.window).strip()

    def screenshot(self):
        box = dict(line.split("=") for line in self.xdotool("getwindowgeometry", "--shell", self.window).split())
        left, top, width, height = (int(box[name]) for name in ("X", "Y", "WIDTH", "HEIGHT"))
        return ImageGrab.grab((left, top, left + width, top + height), xdisplay=self.display)

    def wait_for_colour(self, place, colour):
        self.wait(lambda: self.screenshot().getpixel(place)[:3] == tuple(bytes.fromhex(colour[1:])))

    def wait_for_browser(self):
        opened = self.home / "browser.txt"
        return self.wait(lambda: opened.exists() and opened.read_text().strip())

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def close(self):
        self.process.terminate()
        try:
            self.process.wait(120)
        finally:
            self.process.kill()
        assert "Traceback" not in self.errors(), self.errors()
