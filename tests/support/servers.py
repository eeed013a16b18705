"""Runs the real program, and talks to it as a client would."""

import json
import os
import re
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
import requests

from tests.support.scripted import SCRIPTED_LIBRARY

KCPP = [sys.executable, "-m", "kcpp"]


def environment(scripted):
    return {**os.environ, **({"KCPP_LIBRARY": str(SCRIPTED_LIBRARY)} if scripted else {})}


def run_kcpp(*arguments, scripted=True, **options):
    command = [*KCPP, *map(str, arguments)]
    return subprocess.run(
        command, env=environment(scripted), capture_output=True, text=True, timeout=120, check=False, **options
    )


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return result


def has_ended(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def events_of(response):
    """The data of each server-sent event, as it arrives."""
    for line in response.iter_lines(chunk_size=None):
        if line.startswith(b"data: "):
            yield "[DONE]" if line == b"data: [DONE]" else json.loads(line.removeprefix(b"data: "))


class Server:
    """With no `model`, the arguments are the whole command line but the port. `home` is a data folder to keep.

    `command` is another kcpp to run, and `env` its whole environment.
    """

    def __init__(self, model, *arguments, scripted=True, home=None, command=KCPP, env=None):
        # Drafts depend on the clock, and so would a real model's rounding.
        arguments = (*arguments, *(() if scripted or "draft" in str(arguments) else ("--nodraft",)))
        self.headers = {}  # sent with every request
        self._folder = tempfile.TemporaryDirectory()
        self._log = Path(self._folder.name) / "console.txt"
        with self._log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, *(["--model", str(model)] if model else []), "--port", "0", *map(str, arguments)],
                env=environment(scripted) | {"KCPP_HOME": str(home or self._folder.name)} if env is None else env,
                stdout=log,
                stderr=subprocess.STDOUT,
            )
        wait_until(lambda: "Ready" in self.output() or self.process.poll() is not None)
        address = re.search(r"Ready +(\S+)", self.output())
        assert address, self.output()
        self.url = address[1]

    def output(self):
        return self._log.read_text()

    def worker(self):
        (worker,) = psutil.Process(self.process.pid).children()
        return worker

    def get(self, path, **options):
        return requests.get(self.url + path, **{"headers": self.headers, "timeout": 60, **options})

    def post(self, path, body=None, **options):
        return requests.post(self.url + path, json=body, **{"headers": self.headers, "timeout": 120, **options})

    def generate(self, prompt, **fields):
        response = self.post("/api/v1/generate", {"prompt": prompt, **fields})
        assert response.status_code == 200, response.text
        return response.json()["results"][0]

    def stop(self):
        self.process.send_signal(signal.SIGINT)
        return self.process.wait(30)

    def close(self):
        self.stop()
        output = self.output()
        self._folder.cleanup()
        assert "Traceback" not in output, output
