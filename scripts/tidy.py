"""`python -m scripts.tidy BUILD [FOLDER...]`: runs clang-tidy on what BUILD compiles, or on the folders named.

Each unity group is checked as one file, so that its headers are read once. The sources are joined and not included,
because the static analyzer and several checks look only at the main file.
"""

import argparse
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


@dataclass(frozen=True)
class Unit:
    file: Path  # what clang-tidy reads
    sources: dict[Path, str]  # the texts that it is made of
    command: dict[str, object]

    def place_of(self, line: int) -> str:
        for path, text in self.sources.items():
            if line <= text.count("\n"):
                return f"{path}:{line}"
            line -= text.count("\n")
        return f"{self.file}:end"


def unit_of(entry: dict[str, str], root: Path, work: Path) -> Unit:
    file = Path(entry["file"])
    is_group = file.parent.name == "Unity"
    paths = [*map(Path, re.findall(r'^#include "(.*)"', file.read_text("utf-8"), re.MULTILINE))] if is_group else [file]
    sources = {path.resolve(): path.read_text("utf-8").removesuffix("\n") + "\n" for path in paths}
    if is_group:
        folder = paths[0].resolve().parent.relative_to(root)
        file = work / folder / file.name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text("".join(sources.values()), "utf-8")
        for each in (folder, *folder.parents):
            if (root / each / ".clang-tidy").exists():
                shutil.copy(root / each / ".clang-tidy", work / each)
    words = [str(file) if word == entry["file"] else word for word in shlex.split(entry["command"])]
    return Unit(file, sources, {"directory": entry["directory"], "file": str(file), "arguments": words})


def findings_in(unit: Unit, work: Path) -> str:
    command = ["clang-tidy", "-p", str(work), "--quiet", str(unit.file)]
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, check=False)
    if result.returncode == 0:
        return ""
    report = re.sub(rf"{re.escape(str(unit.file))}:(\d+)", lambda match: unit.place_of(int(match[1])), result.stdout)
    return f"{report}clang-tidy ended with {result.returncode} on {unit.file}\n"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a configured CMake tree")
    parser.add_argument("folders", type=Path, nargs="*", help="check only the groups with a file in one of these")
    parser.add_argument("--root", type=Path, default=ROOT, help="the project that the tree builds")
    arguments = parser.parse_args()
    root, work = arguments.root.resolve(), arguments.build.resolve() / "tidy"
    shutil.rmtree(work, ignore_errors=True)
    work.mkdir()

    entries = {entry["file"]: entry for entry in json.loads((arguments.build / "compile_commands.json").read_bytes())}
    units = [unit_of(entry, root, work) for entry in entries.values()]
    (work / "compile_commands.json").write_text(json.dumps([unit.command for unit in units]), "utf-8")
    folders = [folder.resolve() for folder in arguments.folders] or [root]
    units = [unit for unit in units if any(path.is_relative_to(each) for path in unit.sources for each in folders)]
    if not units:
        sys.exit(f"{arguments.build} compiles nothing in {', '.join(map(str, folders))}.")
    # The longest first, so that the cores finish together.
    units.sort(key=lambda unit: -unit.file.stat().st_size)

    failed = False
    with ThreadPoolExecutor(int(os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or os.cpu_count() or 1)) as threads:
        for findings in threads.map(lambda unit: findings_in(unit, work), units):
            print(findings, end="", flush=True)
            failed |= bool(findings)
    sys.exit(int(failed))


if __name__ == "__main__":
    main()
