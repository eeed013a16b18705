"""Our C++ compiles for Windows. Only the starter is linked, since the rest would need llama.cpp built for it too."""

import json
import os
import re
import shlex
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from release.binary import build_starter
from tests.support.binaries import PREFIX, ROOT

COMPILER = ("x86_64-w64-mingw32-g++-posix", "g++-mingw-w64-x86-64-posix")


def shipped_sources():
    """With the folders that the real build searches. The vector kernels are not built on Windows."""
    for entry in json.loads((ROOT / "build/adapter/compile_commands.json").read_text()):
        if re.search(r"/(kcpp|kcpp_engine|kcpp_kernels)\.dir/(?!simd/)", entry["command"]):
            words = shlex.split(entry["command"].replace("-isystem ", "-isystem"))
            yield entry["file"], [word for word in words if word.startswith(("-I", "-isystem"))]
    yield ROOT / "llama.cpp/template_hook/budget.cpp", []
    ggml = Path(os.environ.get("LLAMA_CPP_SOURCE") or ROOT / "build/llama.cpp/source") / "ggml"
    yield (
        ROOT / "llama.cpp/cpu_hook/hook.cpp",
        [f"-isystem{ggml / each}" for each in ("include", "src", "src/ggml-cpu")],
    )


def test_mingw_compiles_the_adapter(tool):
    command = [tool(*COMPILER), "-std=c++17", "-DKCPP_BUILDING", "-Wall", "-Wextra", "-Werror", "-S", "-o", os.devnull]

    def complaints(source):
        return subprocess.run([*command, *source[1], source[0]], capture_output=True, text=True, check=False).stderr

    sources = list(shipped_sources())
    assert str(ROOT / "gpttype_adapter.cpp") in dict(sources)
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL", "1"))) as threads:
        found = "".join(threads.map(complaints, sources))
    assert not found, found


def test_mingw_links_the_starter(tool, tmp_path):
    build_starter(PREFIX, tmp_path, "-DCMAKE_SYSTEM_NAME=Windows", f"-DCMAKE_CXX_COMPILER={tool(*COMPILER)}")
    assert (tmp_path / "starter.exe").read_bytes().startswith(b"MZ")
