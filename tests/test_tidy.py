"""Checking a group of files as one must find what checking each would."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]
CLEAN = "int one() {\n    return 1;\n}\n"
# The analyzer, the check of aliases and the compiler's warning of constants all pass over included files.
FAULTY = """namespace somewhere {}
namespace unused = somewhere;
const int forgotten = 1;
int broken() {
    int* nothing = nullptr;
    return *nothing;
}
"""


def tidy(root, folder, *texts):
    (root / folder).mkdir(parents=True)
    for settings in (Path(".clang-tidy"), Path(folder, ".clang-tidy")):
        if (ROOT / settings).exists():
            shutil.copy(ROOT / settings, root / settings)
    group = root / "build/Unity/group.cxx"
    group.parent.mkdir(parents=True)
    paths = [root / folder / f"{number}.cpp" for number in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_text(text)
    group.write_text("".join(f'#include "{path}"\n' for path in paths))
    entry = {"directory": str(root), "file": str(group), "command": f"c++ -std=c++17 -Wall -c '{group}'"}
    (root / "build/compile_commands.json").write_text(json.dumps([entry]))
    command = [sys.executable, "-m", "scripts.tidy", root / "build", "--root", root]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert not result.stderr
    return result.returncode, set(re.findall(r"(\d+\.cpp:\d+):\d+: error: .*\[([\w.-]+)", result.stdout))


pytestmark = pytest.mark.skipif(not shutil.which("clang-tidy"), reason="`make lint` installs clang-tidy")
OTHER_FINDINGS = {("1.cpp:2", "misc-unused-alias-decls"), ("1.cpp:3", "clang-diagnostic-unused-const-variable")}


def test_faults_in_a_later_file_are_found_and_placed(tmp_path):
    by_analyzer = ("1.cpp:6", "clang-analyzer-core.NullDereference")
    assert tidy(tmp_path, "adapter/cache", CLEAN, FAULTY) == (1, {by_analyzer, *OTHER_FINDINGS})


def test_a_folders_own_settings_hold(tmp_path):
    assert tidy(tmp_path, "tests/native", CLEAN, FAULTY) == (1, OTHER_FINDINGS)


def test_clean_files_pass(tmp_path):
    assert tidy(tmp_path, "adapter/cache", CLEAN, CLEAN.replace("one", "other")) == (0, set())
