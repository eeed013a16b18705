"""The server is killed at random moments while it saves. KCPP_TEST_KILLS says how often."""

import contextlib
import itertools
import os
import random
import sqlite3
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import requests

from kcpp.cli.config_file import read_config
from kcpp.launcher.remembered import Remembered
from tests.support.app_client import Tab, node
from tests.support.scripted import scripted_model
from tests.support.servers import Server, has_ended, wait_until

KILLS = int(os.environ.get("KCPP_TEST_KILLS", "6"))
SAVING_SETTINGS = """
import itertools, sys
from kcpp.launcher.remembered import Remembered
from kcpp.launcher.setup import Setup
setup = Setup(Remembered.load()[0])
setup.choose("hf:a/b")
for number in itertools.count(int(sys.argv[2])):
    setup.set("contextsize", 1000 + number)
    setup.remember()
    setup.save(sys.argv[1])
    print(number, flush=True)
"""


def prompt_of(number):
    return f"{number:06} " * 50


class Acknowledged:
    """What the server has said that it has. Each writer goes on until the server is gone."""

    def __init__(self):
        self.numbers = itertools.count(1)
        self.texts, self.preference, self.slot, self.prompts = {}, 0, 0, {}

    def write_story(self, server):
        story = Tab(server).create()
        texts = self.texts[story.id] = {}
        while True:
            story.change(add=[added := node(f"Line {next(self.numbers)} " * 40)])
            texts[added["id"]] = added["text"]

    def write_preferences(self, server):
        while True:
            Tab(server).call("PATCH", "preferences", {"set": {"number": (number := next(self.numbers))}})
            self.preference = number

    def write_slot(self, server):
        while True:
            saved = server.post("/api/extra/data/save", {"slot": 1, "data": f"{(number := next(self.numbers))} " * 999})
            assert saved.ok, saved.text
            self.slot = number

    def write_cache(self, server):
        while True:
            prompt = prompt_of(next(self.numbers))
            self.prompts[prompt] = server.generate(prompt, max_length=8, temperature=0).get("text")

    def check(self, server, story_ids):
        tab = Tab(server)
        for story_id in story_ids:
            found = {each["id"]: each["text"] for each in tab.call("GET", f"stories/{story_id}")["nodes"]}
            assert found.items() >= self.texts[story_id].items()
        assert tab.call("GET", "preferences")["preferences"].get("number", 0) >= self.preference
        if self.slot:
            words = server.post("/api/extra/data/load", {"slot": 1}).json()["data"]["data"].split()
            assert (len(words), len(set(words)), int(words[0]) >= self.slot) == (999, 1, True)
        assert tab.call("GET", "controls")["troubles"] == []
        # The scripted model's reply depends on every cell, so one from a torn file would differ.
        reused = 0
        for prompt in list(self.prompts)[-6:]:
            again = server.generate(prompt, max_length=8, temperature=0)
            assert again["text"] == self.prompts[prompt]
            reused += again["cache"]["exact_tokens"] > 256
        self.prompts.clear()
        return reused


def until_it_is_gone(write, server):
    with contextlib.suppress(requests.RequestException):
        write(server)


def test_every_acknowledged_write_is_there_and_everything_opens(tmp_path):
    chooser, done, reused = random.Random(1), Acknowledged(), 0
    home, model = tmp_path / "home", scripted_model(tmp_path, microseconds_per_token=20)
    flags = ("--savedatafile", tmp_path / "saves", "--contextsize", 512, "--cacheram", 0, "--cachedisk", 2)
    writers = (done.write_story, done.write_preferences, done.write_slot, done.write_cache)
    for kill in range(KILLS + 1):
        with contextlib.closing(Server(model, *flags, home=home)) as server, ThreadPoolExecutor(4) as threads:
            reused += done.check(server, list(done.texts)[-1 if kill < KILLS else 0 :])
            if kill == KILLS:
                break
            worker = server.worker()
            writing = [threads.submit(until_it_is_gone, write, server) for write in writers]
            wait_until(lambda: len(done.prompts) > 2)
            time.sleep(chooser.uniform(0, 0.3))
            server.process.kill()
            if kill % 2:  # as when the power fails. Otherwise it goes on writing its cache beside the next server
                worker.kill()
            for each in writing:
                each.result()
    wait_until(lambda: has_ended(worker))
    with contextlib.closing(sqlite3.connect(home / "stories.sqlite")) as db:
        assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
    lines = sum(map(len, done.texts.values()))
    print(f"\n{KILLS} kills: {lines:,} acknowledged lines are there, and {reused:,} prompts came from the disk cache")
    assert min(lines, reused, done.preference, done.slot) > 0


def test_settings_files_are_whole_and_hold_the_last_save(tmp_path):
    chooser, config, number = random.Random(2), str(tmp_path / "saved.kcpps"), 0
    for _ in range(max(KILLS // 4, 2)):
        command = [sys.executable, "-c", SAVING_SETTINGS, config, str(number + 2)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
            first = process.stdout.readline()
            time.sleep(chooser.uniform(0, 0.1))
            process.kill()
            number = max(map(int, [first, *process.stdout]))
        remembered, note = Remembered.load()
        assert (note, remembered.models["hf:a/b"]["contextsize"] - 1000 in (number, number + 1)) == ("", True)
        assert read_config(config, print)["contextsize"] - 1000 in (number, number + 1)
