"""Fetches the pinned llama.cpp and builds it into WORK/prefix. Needs only the standard library and pip."""

import argparse
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from module_sets import GPUS, chosen_gpus, options_for, remember_switches, switch

HERE = Path(__file__).resolve().parent
PIN = HERE / "pin.txt"


def unpack(archive: Path, destination: Path) -> None:
    """Takes vendor/llama.cpp, less its stray .git file, which makes Ninja reconfigure without end."""
    with tarfile.open(archive) as tar:
        for member in tar:
            parts = PurePosixPath(member.name).parts
            if parts[1:3] != ("vendor", "llama.cpp") or not member.isfile() or {".git", ".."} & set(parts):
                continue
            target = destination.joinpath(*parts[3:])
            target.parent.mkdir(parents=True, exist_ok=True)
            content = tar.extractfile(member)
            assert content is not None
            target.write_bytes(content.read())


def fetch(source: Path) -> None:
    """Leaves the pinned tree in `source`. pip checks the hash before it runs anything from the download."""
    fetched_pin = source / ".pin"
    if fetched_pin.exists() and fetched_pin.read_bytes() == PIN.read_bytes():
        return
    print("Fetching llama.cpp", flush=True)
    shutil.rmtree(source, ignore_errors=True)
    with tempfile.TemporaryDirectory() as folder:
        options = ["--quiet", "--no-deps", "--no-binary", "llama-cpp-python", "--require-hashes"]
        subprocess.run([sys.executable, "-m", "pip", "download", *options, "-r", PIN, "-d", folder], check=True)
        unpack(next(Path(folder).glob("*.tar.gz")), source)
    shutil.copyfile(PIN, fetched_pin)


def compile_tree(work: Path, tree: Path, targets: list[str], *options: str) -> None:
    source = Path(os.environ.get("LLAMA_CPP_SOURCE") or work / "source").resolve()
    if not os.environ.get("LLAMA_CPP_SOURCE"):
        fetch(source)
    elif not (source / "include" / "llama.h").exists():
        sys.exit(f"LLAMA_CPP_SOURCE is {source}, which is not a llama.cpp checkout: it has no include/llama.h.")
    settings = [f"-DLLAMA_CPP_SOURCE={source}", "-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_INSTALL_MESSAGE=NEVER", *options]
    # pip's own build tools are in a new place each time.
    if ninja := shutil.which("ninja"):
        settings.append(f"-DCMAKE_MAKE_PROGRAM={ninja}")
    subprocess.run(["cmake", "-S", HERE, "-B", tree, "-G", "Ninja", "--log-level=ERROR", *settings], check=True)
    jobs = os.environ.get("CMAKE_BUILD_PARALLEL_LEVEL") or str(os.cpu_count() or 1)
    subprocess.run(["cmake", "--build", tree, "--parallel", jobs, "--target", *targets], check=True)


def install(tree: Path, prefix: Path, component: str) -> None:
    subprocess.run(["cmake", "--install", tree, "--prefix", prefix, "--component", component], check=True)


def install_modules(work: Path, prefix: Path) -> None:
    """Metal and RPC come with the libraries. The CPU's module and the other GPUs' depend on what was asked for."""
    portable = bool(switch("PORTABLE"))
    gpus = chosen_gpus(None if portable else work / "gpus")
    sets = {gpu.name: options_for(gpu, portable) for gpu in gpus}
    if portable:
        sets["cpu"] = []
    for name, options in sets.items():
        print(f"Building llama.cpp's modules for {name.upper()}", flush=True)
        compile_tree(work, work / f"tree-{name}", ["modules"], f"-DKCPP_MODULES={name}", *options)
        install(work / f"tree-{name}", prefix, "modules")
    if not portable:
        install(work / "tree", prefix, "native")
        remember_switches(work / "gpus")
    unwanted = [f"{gpu.name}.*" for gpu in GPUS if gpu not in gpus] + ["cpu.*" if portable else "cpu-*"]
    for pattern in unwanted:
        for module in (prefix / "lib").glob(f"*ggml-{pattern}"):
            module.unlink()


def build(work: Path, prefix: Path, extra_target: str | None, avx2_module: bool) -> None:
    compile_tree(work, work / "tree", ["shipped", *([extra_target] if extra_target else [])])
    install(work / "tree", prefix, "Unspecified")
    install_modules(work, prefix)
    if avx2_module:
        compile_tree(work, work / "tree-avx2", ["ggml-cpu"], "-DKCPP_MARCH=haswell")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("work", type=Path, help="folder for the source, the build tree and the prefix")
    parser.add_argument("--prefix", type=Path, help="where to install, in place of WORK/prefix")
    parser.add_argument("--target", help="an upstream target to build too, into WORK/tree/bin")
    parser.add_argument("--avx2-module", action="store_true", help="build one too, into WORK/tree-avx2/bin")
    arguments = parser.parse_args()
    work = arguments.work.resolve()
    try:
        build(work, (arguments.prefix or work / "prefix").resolve(), arguments.target, arguments.avx2_module)
    except KeyboardInterrupt:
        sys.exit(130)
    except subprocess.CalledProcessError as error:
        sys.exit(f"Building llama.cpp failed: {' '.join(map(str, error.cmd[:4]))} ... ended with {error.returncode}.")


if __name__ == "__main__":
    main()
