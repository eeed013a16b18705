"""The real window, on a virtual display."""

import contextlib
import os
import signal
import subprocess
import sys

import pytest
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


def test_it_ends_with_its_terminal(display, home, hangups):
    hangups(signal.SIG_DFL)
    with contextlib.closing(Launcher(KCPP, display, home, environment(scripted=True))) as launcher:
        launcher.wait_for_colour(IN_THE_FIRST_ROW, theme.ACCENT_WASH[0])
        launcher.process.send_signal(signal.SIGHUP)
        assert launcher.process.wait(120) == 0


def test_under_nohup_it_outlives_its_terminal(display, home, hangups):
    hangups(signal.SIG_IGN)
    with contextlib.closing(Launcher(KCPP, display, home, environment(scripted=True))) as launcher:
        launcher.wait_for_colour(IN_THE_FIRST_ROW, theme.ACCENT_WASH[0])
        launcher.process.send_signal(signal.SIGHUP)
        launcher.press("ctrl+o")
        launcher.wait(lambda: launcher.xdotool("search", "--onlyvisible", "--name", "Open a model"))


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


def printed_by_the_window(script, display, **variables):
    """`script` runs in place of the window's loop."""
    # Tk must be imported by the launcher, as in the program.
    start = f"""
import sys, kcpp.launcher
def take_over(frame, event, _):
    if event == "call" and frame.f_code.co_qualname == "Window.run":
        sys.setprofile(None)
        exec({script!r}, {{"window": frame.f_locals["self"]}})
        sys.exit()
sys.setprofile(take_over)
kcpp.launcher.open_launcher()
"""
    env = {name: value for name, value in (os.environ | {"DISPLAY": display} | variables).items() if value}
    return subprocess.check_output([sys.executable, "-X", "utf8", "-c", start], env=env, cwd=ROOT, text=True).split()


@pytest.mark.parametrize("locale", ["C", ""])
def test_with_no_locale_the_window_finds_paths_with_any_letters(display, locale):
    script = "import os; print(window.tk.call('file', 'exists', os.environ['HOME']), os.environ.get('LC_ALL', '-'))"
    variables = {"LC_ALL": locale, "LC_CTYPE": "", "LANG": "", "PYTHONCOERCECLOCALE": "0"}
    assert printed_by_the_window(script, display, **variables) == ["1", locale or "-"]


def test_corners_are_smooth_with_no_home_to_put_fonts_in(display):
    script = """
import customtkinter
print(customtkinter.DrawEngine.preferred_drawing_method)
print(window.tk.call("font", "actual", "CustomTkinter_shapes_font", "-family"))
"""
    assert printed_by_the_window(script, display, HOME=os.devnull) == ["font_shapes", "CustomTkinter_shapes_font"]


def test_the_bar_of_a_model_to_download_follows_the_slider(display):
    script = """
from kcpp.launcher.ui.workspace import Workspace
workspace = Workspace(window, {"model": ["hf:HuggingFaceTB/SmolLM2-360M-Instruct:Q8_0"]}, [])
card = workspace._models._card
while not card._bars:
    window.update()
for tokens in (8192, 32768):
    card._set_context(tokens)
    print(card._bars[0][1].cget("text").split("roughly ")[1].split()[0])
"""
    assert printed_by_the_window(script, display) == ["1.8", "4.8"]


def test_the_window_does_not_wait_for_settings_from_an_address(display, hub):
    hub.files["/mine.kcpps"] = b'{"threads": 3}'
    script = f"""
from kcpp.launcher.ui.workspace import Workspace
workspace = Workspace(window, {{"model": ["/a.gguf"]}}, [])
workspace._open_file("{hub.url}/mine.kcpps")
print(workspace._setup.values.get("threads"))
while workspace._loader._is_busy:
    window.update()
print(workspace._setup.values.get("threads"))
"""
    assert printed_by_the_window(script, display) == ["None", "3"]


def test_the_window_waits_for_no_heavy_import():
    script = "import sys, kcpp.cli, kcpp.launcher.ui.window; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert {"pydantic", "aiohttp", "numpy", "requests", "rich"}.isdisjoint(modules)
