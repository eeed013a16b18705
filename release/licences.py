"""Gathers the licence of everything in the single file into one folder."""

import re
import shutil
import subprocess
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from importlib import metadata
from pathlib import Path

from kcpp._paths import resource_folder
from kcpp.engine.backends import NATIVE_FOLDER
from release.distributions import ROOT, owners_of

_LICENCE_FILE = re.compile(r"(LICEN[CS]E|COPYING|NOTICE).*", re.IGNORECASE)


def _of_distribution(name: str) -> str:
    found = metadata.distribution(name)
    files = [file for file in found.files or () if _LICENCE_FILE.fullmatch(file.name) and ".py" not in file.suffix]
    texts = [Path(file.locate()).read_text(encoding="utf-8", errors="replace") for file in files]
    declared = [
        text
        for key in ("License-Expression", "License", "Classifier")
        for text in found.metadata.get_all(key) or ()
        if key != "Classifier" or text.startswith("License")
    ]
    if not texts and not declared:
        sys.exit(f"The package {name} states no licence, so it cannot ship.")
    return "\n\n".join([f"{found.name} {found.version}", *dict.fromkeys(texts or declared)])


def _of_system_libraries(sources: Iterable[str]) -> Iterator[tuple[str, Path]]:
    """Where Debian's tools can tell which package a library came from."""
    if not shutil.which("dpkg-query"):
        return
    files = [Path(source).resolve() for source in sources if source.startswith(("/lib", "/usr/lib"))]
    # A file in /usr/lib may be registered under /lib.
    patterns = [f"*{str(file).removeprefix('/usr')}" for file in files]
    owners = subprocess.run(["dpkg-query", "--search", *patterns], capture_output=True, text=True, check=False).stdout
    for package in sorted(set(re.findall(r"^([^\s:]+):", owners, re.MULTILINE))):
        if (text := Path("/usr/share/doc", package, "copyright")).exists():
            yield package, text


def write(folder: Path, modules: Iterable[str], library_sources: Iterable[str]) -> None:
    shutil.copytree(NATIVE_FOLDER / "licenses", folder)
    python = (Path(place, "LICENSE.txt") for place in (sysconfig.get_path("stdlib"), sys.base_prefix))
    texts = {
        "kcpp": ROOT / "LICENSE",
        "browser-app": resource_folder() / "ui" / "licenses.txt",
        "python": next(file for file in python if file.exists()),
        **dict(_of_system_libraries(library_sources)),
    }
    for name, file in texts.items():
        shutil.copyfile(file, folder / f"{name}.txt")
    shutil.copyfile(ROOT / "NOTICES.md", folder / "NOTICES.md")
    for name in (*owners_of(modules), "pyinstaller"):
        (folder / f"{name}.txt").write_text(_of_distribution(name), encoding="utf-8")
