"""Decides which backend modules to build, from the variables CUDA, HIP, VULKAN and PORTABLE and from this machine."""

import os
import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

_SWITCHES = dict.fromkeys(("1", "on", "yes", "true"), True) | dict.fromkeys(("0", "off", "no", "false"), False)
_GPU_MAKERS = ("0x1002", "0x10de", "0x8086")  # AMD, NVIDIA and Intel, as PCI names them


def switch(name: str) -> bool | None:
    """None if the variable is unset, or holds the path of a toolkit, as some people's CUDA does."""
    value = os.environ.get(name, "")
    if not value or os.sep in value:
        return None
    if value.lower() not in _SWITCHES:
        sys.exit(f"{name} must be 1 or 0, not {value!r}.")
    return _SWITCHES[value.lower()]


def _tool(name: str, home_variable: str, usual_home: str) -> str | None:
    home = os.environ.get(home_variable) or usual_home
    return shutil.which(name) or shutil.which(name, path=Path(home) / "bin")


def _has_nvidia_device() -> bool:
    if not (program := shutil.which("nvidia-smi")):
        return False
    return subprocess.run([program, "-L"], capture_output=True, check=False).stdout.startswith(b"GPU ")


def _has_vulkan_device() -> bool:
    if sys.platform == "win32":
        return shutil.which("vulkan-1.dll") is not None  # a graphics driver brings it
    makers = Path("/sys/class/drm").glob("renderD*/device/vendor")
    return any(maker.read_text().strip() in _GPU_MAKERS for maker in makers)


def _has_vulkan_headers() -> bool:
    """Of 1.3.272 or later, which Debian 12's and Ubuntu 22.04's are not."""
    homes = filter(None, [os.environ.get("VULKAN_SDK"), "/usr/local", "/usr"])
    folders = [Path(home, name) for home in homes for name in ("include", "Include")]
    cores = [core for folder in folders if (core := folder / "vulkan/vulkan_core.h").exists()]
    is_recent = bool(cores) and b"VK_EXT_layer_settings" in cores[0].read_bytes()
    return is_recent and any((folder / name).is_dir() for folder in folders for name in ("spirv", "spirv-headers"))


@dataclass(frozen=True)
class Gpu:
    name: str
    compiler: Callable[[], str | None]
    has_device: Callable[[], bool]
    toolkit: str
    has_headers: Callable[[], bool] = lambda: True

    @property
    def variable(self) -> str:
        return self.name.upper()

    def has_toolkit(self) -> bool:
        return bool(self.compiler()) and self.has_headers()


# The fastest first.
GPUS = (
    Gpu("cuda", lambda: _tool("nvcc", "CUDA_PATH", "/usr/local/cuda"), _has_nvidia_device, "NVIDIA's CUDA Toolkit"),
    Gpu("hip", lambda: _tool("hipcc", "ROCM_PATH", "/opt/rocm"), Path("/dev/kfd").exists, "AMD's ROCm"),
    Gpu(
        "vulkan",
        lambda: _tool("glslc", "VULKAN_SDK", "/usr"),
        _has_vulkan_device,
        "glslc, SPIR-V's headers, and Vulkan's of 1.3.272 or later; see docs/install.md",
        _has_vulkan_headers,
    ),
)


def chosen_gpus(memory: Path | None) -> list[Gpu]:
    """A switch holds for later builds too, through the folder `memory`. With none, the build is for other machines."""
    wishes = {gpu: switch(gpu.variable) for gpu in GPUS}
    if memory:
        wishes = {gpu: _recalled(memory / gpu.name) if wish is None else wish for gpu, wish in wishes.items()}
    for gpu, wish in wishes.items():
        if wish and not gpu.has_toolkit():
            sys.exit(f"{gpu.variable}=1 needs {gpu.toolkit}. To build without it: {gpu.variable}=0")
    chosen = [gpu for gpu in GPUS if wishes[gpu]]
    if chosen or not memory:
        return chosen
    undecided = (gpu for gpu in GPUS if wishes[gpu] is None)
    return [gpu for gpu in undecided if gpu.has_toolkit() and gpu.has_device()][:1]


def _recalled(file: Path) -> bool | None:
    return file.read_text() == "1" if file.exists() else None


def remember_switches(memory: Path) -> None:
    for gpu in GPUS:
        if (wish := switch(gpu.variable)) is not None:
            memory.mkdir(parents=True, exist_ok=True)
            (memory / gpu.name).write_text(str(int(wish)))


def options_for(gpu: Gpu, portable: bool) -> list[str]:
    options = []
    if gpu.name == "cuda":
        # Without a list of architectures, llama.cpp compiles for all that it knows, which takes many times as long.
        is_for_here = not portable and gpu.has_device()
        architectures = os.environ.get("CUDAARCHS") or ("native" if is_for_here else "")
        options.append(f"-DCMAKE_CUDA_ARCHITECTURES={architectures}" if architectures else "-UCMAKE_CUDA_ARCHITECTURES")
        if not os.environ.get("CUDACXX"):
            options.append(f"-DCMAKE_CUDA_COMPILER={gpu.compiler()}")
    return options + shlex.split(os.environ.get(f"{gpu.variable}_CMAKE_ARGS", ""))
