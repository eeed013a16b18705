"""What kcpp.spec asks PyInstaller to take and to leave. Our own files are found, not listed."""

import importlib.util
import re
import subprocess
import sys
from collections.abc import Iterator
from importlib import resources
from pathlib import Path

import kcpp
from kcpp._paths import resource_folder
from otherarch import WORLD_VOCABULARY
from release.distributions import OWN_PACKAGES

Entry = tuple[str, str, str]  # PyInstaller's: the name in the bundle, the source and the kind

PACKAGE_PARENT = Path(kcpp.__file__).parents[1]
NATIVE = "kcpp/engine/_native"
LIBRARY = re.compile(r".*\.(so|dylib|dll)")
MODULE = re.compile(r"(lib)?ggml-.*")
_GPU_MODULE = re.compile(r"(lib)?ggml-(cuda|hip|vulkan)\..*")
# These must match the user's fonts, display and drivers, or are under the GPL. Each is loaded only if it is there.
_SYSTEM_LIBRARY = re.compile(
    r"lib(X11|Xau|Xdmcp|xcb|bsd|md|fontconfig|freetype|png16|brotli\w+|vulkan|cuda|drm\w*|readline|tinfo)\.so.*"
    r"|vulkan-1\.dll|nvcuda\.dll"
)
# A graphics driver is loaded into our process, and fails on a C++ runtime that is older than its own.
_DRIVERS_LIBRARY = re.compile(r"lib(stdc\+\+|gcc_s|z)\.so.*")
# Tcl's clocks and translations, NumPy's headers and the like: hundreds of files that nothing opens.
_UNUSED_DATA = re.compile(r"_tcl_data/(tzdata|msgs)/.*|_tk_data/images/.*|.*\.(pyi|h|pxd)")


def _own_files() -> Iterator[tuple[Path, Path]]:
    """Each with its path from the top of the bundle."""
    for package in OWN_PACKAGES:
        found = importlib.util.find_spec(package)
        assert found
        assert found.origin
        folder = Path(found.origin).parent
        for path in sorted(folder.rglob("*")):
            if path.is_file() and not {"__pycache__", "embd_res"} & set(path.relative_to(folder).parts):
                yield path, path.relative_to(folder.parent)


def own_modules() -> list[str]:
    """All of them, since some are imported by name."""
    names = (".".join(name.with_suffix("").parts) for _, name in _own_files() if name.suffix == ".py")
    return [name.removesuffix(".__init__") for name in names if not name.endswith(".__main__")]


def own_libraries(prefix: Path) -> list[tuple[str, str]]:
    """The backend modules are those of the prefix, whatever the package was built with."""
    libraries = [path for path, name in _own_files() if name.parent.as_posix() == NATIVE]
    files = [path for path in libraries if not MODULE.fullmatch(path.name)]
    files += [path for path in sorted((prefix / "lib").iterdir()) if MODULE.fullmatch(path.name)]
    return [(str(path), NATIVE) for path in files if LIBRARY.fullmatch(path.name)]


def own_data() -> list[tuple[str, str]]:
    files = [
        (str(path), str(name.parent))
        for path, name in _own_files()
        if path.suffix != ".py" and not LIBRARY.fullmatch(path.name)
    ]
    return [*files, (str(resource_folder()), "kcpp/embd_res")]


def borrowed_data() -> list[tuple[str, str]]:
    """Each file with its package, which no import statement names."""
    package, name = WORLD_VOCABULARY
    return [(str(resources.files(package) / name), package)]


def kept_libraries(found: list[Entry]) -> list[Entry]:
    has_gpu = any(_GPU_MODULE.fullmatch(Path(name).name) for name, _, _ in found)
    left_out = [_SYSTEM_LIBRARY, *([_DRIVERS_LIBRARY] if has_gpu else [])]
    kept = [entry for entry in found if not any(pattern.fullmatch(entry[0]) for pattern in left_out)]
    # The modules bring a second copy of our libraries, from their prefix.
    ours = {Path(name).name: name for name, _, _ in kept if Path(name).parent.as_posix() == NATIVE}
    if sys.platform == "win32":
        return [entry for entry in kept if entry[0] not in ours]
    return [(name, ours[name], "SYMLINK") if name in ours else (name, source, kind) for name, source, kind in kept]


def kept_data(found: list[Entry]) -> list[Entry]:
    return [entry for entry in found if not _UNUSED_DATA.fullmatch(Path(entry[0]).as_posix())]


def strip_libraries(libraries: list[Entry], folder: Path) -> None:
    """Many carry debugging data. Those that a wheel's maker has patched to find a `.libs` folder would not survive."""
    files = [folder / name for name, source, kind in libraries if kind != "SYMLINK" and ".libs" not in source]
    if sys.platform == "linux":
        unpatched = (file for file in files if b".libs" not in file.read_bytes())
        subprocess.run(["strip", "--strip-debug", *unpatched], check=True)
