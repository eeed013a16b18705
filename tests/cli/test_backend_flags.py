"""--noavx2, --failsafe, --usecuda and --usevulkan. The modules that they pick are tried by `make release-check`."""

import os
from unittest import mock

import pytest

from kcpp.cli.desktop import with_flags_for_a_drop
from kcpp.cli.flags import parse_arguments
from kcpp.cli.given import Given
from kcpp.engine import backends
from tests.support.binaries import answers, uses_our_kernels
from tests.support.servers import KCPP, run_kcpp

VISIBLE = ("CUDA_VISIBLE_DEVICES", "GGML_VK_VISIBLE_DEVICES")


@pytest.fixture
def started(tmp_path, monkeypatch):
    """Acts on the flags, in a build that has the named modules."""

    def started(modules, flags):
        for name in modules.split():
            (tmp_path / f"libggml-{name}.so").touch()
        Given(parse_arguments(flags.split())).validated()[backends.BackendSettings].apply()
        backends.hide_other_gpus()

    monkeypatch.setattr(backends, "NATIVE_FOLDER", tmp_path)
    with mock.patch.dict(os.environ, clear=True):
        yield started


@pytest.mark.parametrize(
    ("modules", "flags", "visible"),
    [
        ("cuda vulkan", "", [None, None]),
        ("cuda vulkan", "--usevulkan", ["-1", None]),
        ("cuda vulkan", "--usevulkan 1 0", ["-1", "1,0"]),
        ("hip vulkan", "--usecublas normal 1 mmq", ["1", " "]),
        ("vulkan", "--usecuda 1", [None, None]),
    ],
)
def test_a_backend_hides_the_other_only_if_it_is_there(started, modules, flags, visible):
    started(modules, flags)
    assert list(map(os.environ.get, VISIBLE)) == visible


@pytest.mark.parametrize(
    ("modules", "flags", "notes"),
    [
        ("cpu", "", []),
        ("cpu-x64 vulkan", "--failsafe", []),
        ("cpu cuda vulkan", "", ["No usable CUDA or Vulkan device was found, so the model runs on the CPU."]),
        ("cpu", "--usecuda", ["--usecuda has no effect: this build has no CUDA backend."]),
    ],
)
def test_a_machine_without_a_gpu_is_told_what_happened(started, modules, flags, notes):
    started(modules, flags)
    assert backends.backend_notes(found_no_gpu=True) == notes


def test_noavx2_turns_our_kernels_off():
    assert not uses_our_kernels(answers(*KCPP, env=os.environ, flags=["--noavx2"]))


def test_unpack_says_that_it_is_for_the_single_file(tmp_path):
    result = run_kcpp("--unpack", tmp_path)
    assert (result.returncode, "in the single file only" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("display", "has_terminal", "more", "added"),
    [(":0", False, [], ["--launch", "--showgui"]), (":0", True, [], []), ("", False, [], []), (":0", False, ["1"], [])],
)
def test_a_lone_file_from_the_desktop_opens_the_chat(monkeypatch, display, has_terminal, more, added):
    monkeypatch.setattr("kcpp.cli.desktop.has_screen", lambda: bool(display))
    monkeypatch.setattr("kcpp.cli.desktop._has_terminal", lambda: has_terminal)
    assert with_flags_for_a_drop([__file__, *more]) == [__file__, *more, *added]
