"""The real window, on a virtual display."""

import contextlib
import os
import subprocess
import sys

import requests

from kcpp.launcher.ui import theme
from tests.launcher.first_chat import IN_THE_FIRST_ROW, drive_to_a_chat, has_ended
from tests.launcher.screen import Launcher, virtual_display
from tests.support.binaries import ROOT
from tests.support.servers import KCPP, environment, wait_until


def test_mouse_and_keys_lead_past_a_failed_load_to_a_chat(display, home):
    drive_to_a_chat(KCPP, display, home, environment(scripted=False))


def test_a_dropped_model_launches_at_once_and_a_killed_launcher_leaves_nothing_running(display, home, scripted_file):
    command = [*KCPP, scripted_file, "--launch", "--showgui"]
    with contextlib.closing(Launcher(command, display, home, environment(scripted=True))) as launcher:
        assert requests.get(f"{launcher.wait_for_browser()}/health", timeout=60).json()["model"] == "loaded"
        children = launcher.children()
        launcher.process.kill()
        wait_until(lambda: all(map(has_ended, children)))


def test_it_ends_when_asked_although_a_file_dialog_is_open(display, home):
    with contextlib.closing(Launcher(KCPP, display, home, environment(scripted=True))) as launcher:
        launcher.wait_for_colour(IN_THE_FIRST_ROW, theme.ACCENT_WASH[0])
        launcher.press("ctrl+o")
        launcher.wait(lambda: launcher.xdotool("search", "--onlyvisible", "--name", "Open a model"))
    assert launcher.process.returncode == 0


def test_nothing_is_clipped_or_out_of_the_keyboards_reach_at_twice_the_size():
    with virtual_display("2000x1400") as display:
        command = [sys.executable, "-m", "tests.launcher.walk_tabs", "200", "dark"]
        result = subprocess.run(
            command, env={**os.environ, "DISPLAY": display}, cwd=ROOT, capture_output=True, text=True, check=False
        )
    assert (result.stderr, "  " in result.stdout, result.stdout.split()[-1]) == ("", False, "FAILED"), result.stdout


def test_the_window_waits_for_no_heavy_import():
    script = "import sys, kcpp.cli, kcpp.launcher.ui.window; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert {"pydantic", "aiohttp", "numpy", "requests", "rich"}.isdisjoint(modules)
