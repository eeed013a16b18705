"""The single file on a system with nothing installed."""

import os
import platform
import shutil
import subprocess

import pytest

from tests.support.binaries import ROOT, chats, serves_the_whole_app, serving
from tests.support.real_models import small_model, small_model_folder

WORK = ROOT / "build/release/debian"


@pytest.fixture
def root(tool):
    """Of this machine's own release if it runs Debian, since the file needs the glibc that it was built with."""
    assert os.geteuid() == 0, "debootstrap and chroot need root"
    if not WORK.exists():
        system, partial = platform.freedesktop_os_release(), WORK.with_suffix(".partial")
        release = system["VERSION_CODENAME"] if system["ID"] == "debian" else "stable"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        subprocess.run([tool("debootstrap", "debootstrap"), "--variant=minbase", release, partial], check=True)
        partial.rename(WORK)
    for name in ("root/.cache", "root/.local", "models"):
        shutil.rmtree(WORK / name, ignore_errors=True)
    return WORK


@pytest.mark.parametrize("model", [small_model, small_model_folder], ids=["gguf", "safetensors"])
def test_minimal_debian_without_python_and_with_an_empty_environment(binary, root, tool, model):
    assert [path for name in ("python*", "cc", "gcc*") for path in (root / "usr/bin").glob(name)] == []
    shutil.copy(binary, root / "kcpp")
    (root / "models").mkdir()
    (shutil.copytree if model().is_dir() else shutil.copy)(model(), root / "models" / model().name)
    # /proc is mounted for this process alone, so nothing is left to unmount.
    inside = [tool("unshare", "util-linux"), "--mount-proc", f"--root={root}", "/kcpp"]
    with serving(inside, {}, model=f"/models/{model().name}") as server:
        assert chats(server)
        assert serves_the_whole_app(server)
