"""Which of the launch's flags a swapped model gets."""

import asyncio
import contextlib
import json
import shutil
import sys

import pytest

from kcpp._errors import KcppError
from kcpp.cli.console import Console
from kcpp.cli.flags import FLAGS, parse_arguments
from kcpp.cli.given import at_launch
from kcpp.cli.loader import ModelLoader
from kcpp.cli.options import options_from
from kcpp.cli.reporter import Reporter
from kcpp.server.admin_folder import AdminFolder

CONFIGS = {
    "launch": {"model": "a.gguf", "threads": 3, "contextsize": 512, "genlimit": 9},
    "own": {"model": "b.gguf", "contextsize": 2048, "gpulayers": 7},
    "base": {"contextsize": 1024, "threads": 5},
    "gone": {"model": "gone.gguf"},
}


@pytest.fixture
def swapped(tmp_path, monkeypatch, scripted_file):
    monkeypatch.chdir(tmp_path)
    for name in ("a.gguf", "b.gguf"):
        shutil.copy(scripted_file, name)
    for name, values in CONFIGS.items():
        (tmp_path / f"{name}.kcpps").write_text(json.dumps(values))

    def flags_after(line, name):
        launch = options_from(at_launch(parse_arguments(line.split()), print), print)
        with contextlib.closing(Console(sys.stdout)) as console:
            loader = ModelLoader(launch, Reporter(console))
            plan = asyncio.run(loader.prepare(AdminFolder(".").choose(name)))
        return {key: getattr(plan.flags[each.owner], each.name) for key, each in FLAGS.items()}

    return flags_after


@pytest.mark.parametrize(
    ("line", "name", "expected"),
    [
        (
            "a.gguf -t 2 -ngl 9 -c 512",
            "b.gguf",
            {"model": ["b.gguf"], "threads": 2, "gpulayers": 9, "contextsize": 512},
        ),
        ("a.gguf -t 2 --autofit -c 512", "own.kcpps", {"threads": 2, "gpulayers": 7, "contextsize": 2048}),
        ("a.gguf --usecpu --genlimit 50", "own.kcpps", {"gpulayers": 0, "genlimit": 50}),
        ("a.gguf -t 2 -c 512 --baseconfig base.kcpps", "own.kcpps", {"threads": 5, "contextsize": 2048}),
        ("launch.kcpps", "b.gguf", {"threads": 3, "contextsize": 0, "genlimit": 0}),
        ("a.gguf --chatcompletionsadapter Vicuna", "b.gguf", {"chatcompletionsadapter": "AutoGuess"}),
        ("--nomodel --chatcompletionsadapter Vicuna", "b.gguf", {"chatcompletionsadapter": "Vicuna", "nomodel": False}),
    ],
)
def test_the_command_line_lies_under_the_configs(swapped, line, name, expected):
    flags = swapped(line, name)
    assert {key: flags[key] for key in expected} == expected


def test_ignoremissing_does_not_turn_a_failed_swap_into_an_unload(swapped):
    with pytest.raises(KcppError, match="does not exist"):
        swapped("a.gguf --ignoremissing", "gone.kcpps")
