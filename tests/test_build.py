import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def test_each_missing_tool_is_named_with_how_to_get_it(tmp_path):
    tools = {"PATH": str(tmp_path), "PYTHON": sys.executable, "CXX": "g++"}
    command = [shutil.which("sh"), "scripts/check_tools.sh"]
    result = subprocess.run(command, cwd=ROOT, env=tools, capture_output=True, text=True, check=False)
    assert result.returncode == 1
    assert re.findall(r"kcpp needs (.*)\. To get it: \w+", result.stderr) == [
        "a C++ compiler (g++)",
        "Node.js 20.19 or later",
    ]


def test_make_help_lists_the_targets():
    listed = re.findall(r"^  make (\S+)", subprocess.check_output(["make", "help"], cwd=ROOT, text=True), re.MULTILINE)
    assert {"all", "run", "test", "bench", "clean"} < set(listed)
