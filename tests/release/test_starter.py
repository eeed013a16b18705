"""The front of the single file, with a shell script for its program."""

import random
import subprocess
import sys

import pytest

from release.archive import PIECE_BYTES, pack
from release.binary import WORK, build_starter
from tests.support.binaries import PREFIX, run

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="runs shell scripts")

LARGE = random.Random(0).randbytes(1000) * (2 * PIECE_BYTES // 1000 + 7)


@pytest.fixture(scope="module")
def starter():
    return build_starter(PREFIX, WORK / "starter-for-tests")


@pytest.fixture
def packed(starter, tmp_path):
    def packed(version="1"):
        folder = tmp_path / f"source-{version}"
        (folder / "dossier é").mkdir(parents=True)
        (folder / "dossier é" / "large").write_bytes(LARGE)
        (folder / "empty").touch()
        (folder / "link").symlink_to("dossier é/large")
        (folder / "run").write_text('#!/bin/sh\necho "${0%/run}"; [ "$1" = wait ] && read line; exit "${2:-0}"\n')
        (folder / "run").chmod(0o755)
        pack(starter, folder, "run", version, tmp_path / f"kcpp-{version}", level=1)
        return tmp_path / f"kcpp-{version}"

    return packed


@pytest.fixture
def env(tmp_path):
    return {"KCPP_HOME": str(tmp_path / "home"), "TMPDIR": str(tmp_path / "temporary")}


def versions(tmp_path):
    return sorted(tmp_path.glob("home/cache/program/*-*"))


def test_it_unpacks_once_and_passes_on_arguments_and_status(packed, env, tmp_path):
    file = packed()
    assert run(file, "two words", 7, env=env).returncode == 7
    (folder,) = versions(tmp_path)
    assert ((folder / "link").read_bytes(), (folder / "empty").read_bytes()) == (LARGE, b"")
    written = (folder / "link").stat()
    assert run(file, env=env).stdout == f"{folder}\n"
    assert (folder / "link").stat().st_mtime_ns == written.st_mtime_ns


def test_it_mends_what_a_cleaner_or_a_forced_stop_left(packed, env, tmp_path):
    file = packed()
    run(file, env=env)
    (folder,) = versions(tmp_path)
    (folder / "dossier é" / "large").write_bytes(b"cut short")
    (folder / "run").rename(folder / "run.partial")
    assert run(file, env=env).returncode == 0
    assert ((folder / "link").read_bytes(), list(folder.rglob("*.partial"))) == (LARGE, [])


def test_several_first_starts_at_once(packed, env):
    file = packed()
    assert [each.wait() for each in [subprocess.Popen([file], env=env) for _ in range(6)]] == [0] * 6


def test_old_versions_go_but_for_the_last_and_any_that_runs(packed, env, tmp_path):
    with subprocess.Popen([packed("1"), "wait"], env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        for version in "2345":
            run(packed(version), env=env)
        assert [folder.name[0] for folder in versions(tmp_path)] == ["1", "4", "5"]
    run(tmp_path / "kcpp-5", env=env)
    assert [folder.name[0] for folder in versions(tmp_path)] == ["4", "5"]


@pytest.mark.parametrize("damage", ["cut", "contents", "index", "sizes"])
def test_a_damaged_download_says_so(packed, starter, env, damage):
    file = packed()
    content = bytearray(file.read_bytes())
    if damage == "cut":
        del content[-100:]
    else:
        content[{"contents": starter.stat().st_size + 500, "index": -40, "sizes": -20}[damage]] ^= 0x10
    file.write_bytes(content)
    result = run(file, env=env)
    assert (result.returncode, result.stderr) == (1, "kcpp: this file is damaged or incomplete. Download it again.\n")


@pytest.mark.parametrize("home", ["a file", "with:colon"])
def test_the_temporary_folder_serves_when_the_cache_folder_cannot(packed, env, tmp_path, home):
    (tmp_path / "a file").touch()
    assert run(packed(), env=env | {"KCPP_HOME": str(tmp_path / home)}).stdout.startswith(env["TMPDIR"])


def test_a_folder_that_others_can_write_to_is_not_used(packed, env, tmp_path):
    (tmp_path / "home/cache/program").mkdir(parents=True)
    (tmp_path / "home/cache/program").chmod(0o777)
    assert run(packed(), env=env).stdout.startswith(env["TMPDIR"])


def test_it_unpacks_into_the_folder_that_python_calls_the_cache(packed, tmp_path):
    file, ask = packed(), "from kcpp._paths import cache_folder; print(cache_folder(), end='')"
    for name, value in (("HOME", tmp_path), ("XDG_CACHE_HOME", tmp_path / "xdg"), ("KCPP_HOME", "~/portable")):
        env = {"HOME": str(tmp_path), name: str(value)}
        assert run(file, env=env).stdout.startswith(f"{run(sys.executable, '-c', ask, env=env).stdout}/program/1-")
