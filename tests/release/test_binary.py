"""The single file as a user gets it. What its starter does alone is in test_starter.py."""

import ast
import importlib.util
import re
import shutil
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from kcpp.models import inspect_gguf
from release import contents, distributions
from tests.otherarch.old_families import as_rwkv, random_model
from tests.support.binaries import ROOT, chats, run, serves_the_whole_app, serving, worker_of
from tests.support.real_models import small_model
from tests.support.servers import run_kcpp, wait_until

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and runs shell scripts")

GLIBC = re.compile(r"(ld-linux.*|lib(c|m|dl|rt|util|pthread|resolv|mvec|nss_\w+))\.so.*")


@pytest.fixture(scope="module")
def place(binary, tmp_path_factory):
    folder = tmp_path_factory.mktemp("binary") / "Zoë's 模型 folder"
    folder.mkdir()
    shutil.copy(binary, folder / "my kcpp")
    (folder / "modèle 1.gguf").symlink_to(small_model())
    (folder / "browser").write_text('#!/bin/sh\n/usr/bin/env > "$0.part" && /bin/mv "$0.part" "$0.txt"\n')
    (folder / "browser").chmod(0o755)
    return folder


@pytest.fixture(scope="module")
def server(place):
    decoys = place.parent / "decoys"
    decoys.mkdir()
    for name in ("libkcpp-llama.so", "libgomp.so.1", "libssl.so.3", "libggml-cpu.so"):
        (decoys / name).write_text("not a library")
    env = {"KCPP_HOME": str(place), "LD_LIBRARY_PATH": str(decoys), "KCPP_LIBRARY": str(decoys / "libggml-cpu.so")}
    env |= {"BROWSER": f'"{place}/browser" %s', "PYTHONPATH": str(decoys), "PYTHONHOME": str(decoys)}
    with serving([place / "my kcpp"], env, "--launch", model=place / "modèle 1.gguf") as server:
        yield server


def test_it_chats_and_serves_the_app_under_an_awkward_path(server):
    assert chats(server)
    assert serves_the_whole_app(server)
    assert server.get("/openapi.json").json()["paths"]


def test_only_glibc_comes_from_outside_the_bundle(server, place):
    processes = [psutil.Process(server.process.pid), worker_of(server)]
    mapped = {Path(each.path) for process in processes for each in process.memory_maps() if ".so" in each.path}
    assert "libkcpp.so" in {path.name for path in mapped}
    assert [path for path in mapped if not path.is_relative_to(place) and not GLIBC.fullmatch(path.name)] == []


def test_the_browser_gets_the_users_library_path(server, place):
    wait_until((place / "browser.txt").exists)
    variables = (place / "browser.txt").read_text().splitlines()
    assert [line for line in variables if line.startswith(("LD_", "_PYI"))] == [
        f"LD_LIBRARY_PATH={place.parent}/decoys"
    ]


def test_a_worker_restarts_after_the_unpacked_files_were_cleaned_away(server, place):
    worker = worker_of(server)
    shutil.rmtree(place / "cache" / "program")
    worker.kill()
    wait_until(lambda: chats(server))
    assert worker_of(server).pid != worker.pid


def test_unpack_gives_a_folder_that_runs_with_the_same_help_and_has_the_licences(place, tmp_path, monkeypatch):
    env, folder = {"KCPP_HOME": str(place), "COLUMNS": "100"}, tmp_path / "new" / "folder"
    monkeypatch.setenv("COLUMNS", "100")
    assert run(place / "my kcpp", "--unpack", folder, env=env).stdout == f"Unpacked. The program is {folder}/kcpp\n"
    assert run(folder / "kcpp", "--help", env=env).stdout == run_kcpp("--help").stdout
    licences = {file.stem for file in (folder / "licenses").iterdir()}
    assert licences >= {"kcpp", "python", "llama.cpp", "browser-app", "pyinstaller", "aiohttp", "pydantic-core"}
    refusal = run(place / "my kcpp", "--unpack", folder, env=env)
    assert (refusal.returncode, refusal.stderr) == (2, f"kcpp: --unpack: {folder} is not empty.\n")


def test_a_forced_stop_leaves_no_worker_and_no_files(place, tmp_path):
    with serving([place / "my kcpp"], {"KCPP_HOME": str(place), "TMPDIR": str(tmp_path)}) as server:
        worker = worker_of(server)
        server.process.kill()
        wait_until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    assert list(tmp_path.iterdir()) == []
    assert len([path for path in (place / "cache" / "program").iterdir() if path.is_dir()]) == 1


def test_it_converts_rwkv_with_the_world_vocabulary(place, tmp_path):
    old = as_rwkv(random_model("rwkv", vocab_size=65536, hidden_size=32)).write(tmp_path / "world.bin", "F16")
    result = run(place / "my kcpp", old, "--convert", tmp_path / "world.gguf", env={"KCPP_HOME": str(place)})
    assert result.returncode == 0, result.stderr
    assert inspect_gguf(tmp_path / "world.gguf").metadata["tokenizer.ggml.model"] == "rwkv"


def imported_by(module):
    """Within functions too."""
    nodes = list(ast.walk(ast.parse(Path(importlib.util.find_spec(module).origin).read_text())))
    return [ast.unparse(node) for node in nodes if isinstance(node, ast.Import | ast.ImportFrom)]


def test_kcpp_imports_nothing_that_the_single_file_leaves_out():
    left_out = distributions.foreign_modules() + distributions.unused_modules()
    statements = {line for module in contents.own_modules() for line in imported_by(module)}
    for_other_systems = {f"import {name}" for name in ("winreg", "msvcrt")}
    wanted = sorted(line for line in statements - for_other_systems if not line.startswith(("from .", "from __")))
    script = "\n".join([f"import sys; sys.modules.update(dict.fromkeys({left_out}))", *wanted, "get_token()"])
    subprocess.run([sys.executable, "-c", script], cwd=ROOT, check=True)
