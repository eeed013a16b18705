"""`python -m release.binary PREFIX FILE`: freezes the kcpp that this Python imports, and packs it into one file."""

import argparse
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import kcpp
from release.archive import pack
from release.distributions import ROOT

HERE = Path(__file__).resolve().parent
WORK = ROOT / "build" / "binary"
SUFFIX = ".exe" if sys.platform == "win32" else ""


def build_starter(prefix: Path, tree: Path = WORK / "starter", *options: str) -> Path:
    settings = ["-DCMAKE_BUILD_TYPE=Release", f"-DKCPP_LLAMA_PREFIX={prefix}", *options]
    settings += ["-DCMAKE_CXX_COMPILER_LAUNCHER=ccache"] if shutil.which("ccache") else []
    for arguments in (["-S", str(HERE / "starter"), "-B", str(tree), "-G", "Ninja", *settings], ["--build", str(tree)]):
        result = subprocess.run(["cmake", *arguments], stdout=subprocess.PIPE, text=True, check=False)
        if result.returncode:
            sys.exit(f"{result.stdout}Building the starter failed.")
    return tree / f"starter{SUFFIX}"


def freeze(prefix: Path) -> Path:
    work = WORK / prefix.name
    options = ["--noconfirm", "--log-level=ERROR", f"--workpath={work / 'work'}", f"--distpath={work}"]
    command = [sys.executable, "-P", "-m", "PyInstaller", *options, str(HERE / "kcpp.spec"), "--", str(prefix)]
    if subprocess.run(command, check=False).returncode:
        sys.exit("PyInstaller failed.")
    return work / "kcpp"


def build(prefix: Path, destination: Path, level: int = 9) -> None:
    with ThreadPoolExecutor() as threads:
        starter = threads.submit(build_starter, prefix)
        folder = freeze(prefix)
    pack(starter.result(), folder, f"kcpp{SUFFIX}", kcpp.__version__, destination, level)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("prefix", type=Path, help="made by llama.cpp/build.py; its backend modules are the ones packed")
    parser.add_argument("file", type=Path, help="the file to write")
    arguments = parser.parse_args()
    build(arguments.prefix.resolve(), arguments.file)
    print(f"Wrote {arguments.file}, {arguments.file.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
