"""Which of llama.cpp's backends a process loads. It can choose only once, and its workers must choose the same.

So the flags become two variables: KCPP_CPU, which is `noavx2` or `failsafe`, and KCPP_GPU, such as `vulkan:0,1`.
"""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import NonNegativeInt, field_validator

from kcpp._errors import EngineError
from kcpp._settings import Flag, Settings

NATIVE_FOLDER = Path(__file__).resolve().parent / "_native"
GPU_NAMES = {"cuda": "CUDA", "hip": "HIP", "vulkan": "Vulkan", "metal": "Metal"}

_CPU_LIMITS = {"": "NONE", "noavx2": "NO_AVX2", "failsafe": "FAILSAFE"}
# What --usecuda or --usevulkan means: its modules, the variable that lists its devices, and the list that hides all.
_CHOICES = {
    "cuda": (("cuda", "hip"), "CUDA_VISIBLE_DEVICES", "-1"),
    "vulkan": (("vulkan",), "GGML_VK_VISIBLE_DEVICES", " "),
}
_CudaWord = Literal["0", "1", "2", "3", "all", "mmq", "nommq", "normal", "lowvram", "rowsplit"]


class BackendSettings(Settings):
    use_cuda: Annotated[
        list[_CudaWord] | None, Flag("--usecuda --usecublas --usehipblas", "hardware", "GPU", lasting=True)
    ] = None
    """Use CUDA or HIP, and not Vulkan. A number from 0 to 3 picks one GPU."""
    use_vulkan: Annotated[list[NonNegativeInt] | None, Flag("--usevulkan", "hardware", "GPU", lasting=True)] = None
    """Use Vulkan, and not CUDA. Numbers pick GPUs, as `vulkaninfo --summary` counts them."""
    no_avx2: Annotated[bool, Flag("--noavx2", "hardware", lasting=True)] = False
    """Use no AVX2 or AVX-512, although the CPU claims to have it. An old CPU is detected without this."""
    failsafe: Annotated[bool, Flag("--failsafe", "hardware", lasting=True)] = False
    """Use only the CPU's baseline instructions, and load no GPU driver."""

    @field_validator("use_cuda", mode="before")
    @classmethod
    def _a_number_is_a_word_too(cls, words: Any) -> Any:
        return [str(word) for word in words] if isinstance(words, list) else words

    def apply(self) -> None:
        """For this process, and the workers that it starts from now on."""
        if self.failsafe or self.no_avx2:
            os.environ["KCPP_CPU"] = "failsafe" if self.failsafe else "noavx2"
        for name, words in (("cuda", self.use_cuda), ("vulkan", self.use_vulkan)):
            if words is not None:
                os.environ["KCPP_GPU"] = f"{name}:{','.join(word for word in map(str, words) if word.isdecimal())}"


def _has_module(name: str) -> bool:
    return any(NATIVE_FOLDER.glob(f"*ggml-{name}.*"))


def built_modules() -> list[str]:
    """Such as `cpu-haswell` and `vulkan`."""
    return sorted(
        file.stem.partition("ggml-")[2] for start in ("lib", "") for file in NATIVE_FOLDER.glob(f"{start}ggml-*")
    )


def built_gpus() -> list[str]:
    """The keys of GPU_NAMES that this build has a module for."""
    return list(filter(_has_module, GPU_NAMES))


def cpu_limit() -> str:
    """The end of a kcpp_cpu_limit's name."""
    if (wish := os.environ.get("KCPP_CPU", "")) not in _CPU_LIMITS:
        raise EngineError(f"KCPP_CPU is {wish}, and should be noavx2 or failsafe.")
    return _CPU_LIMITS[wish]


def _chosen_gpu() -> tuple[str, str]:
    name, _, devices = os.environ.get("KCPP_GPU", "").partition(":")
    if name and name not in _CHOICES:
        raise EngineError(f"KCPP_GPU names {name}, and should name cuda or vulkan.")
    return name, devices


def _chosen_modules() -> list[str]:
    name, _ = _chosen_gpu()
    return list(filter(_has_module, _CHOICES[name][0])) if name else []


def hide_other_gpus() -> None:
    """Call before the backends load. A choice that this build cannot follow hides nothing."""
    if not _chosen_modules():
        return
    chosen, devices = _chosen_gpu()
    for name, (_, variable, none) in _CHOICES.items():
        if listed := devices if name == chosen else none:
            os.environ[variable] = listed


def backend_notes(found_no_gpu: bool) -> list[str]:
    """What a user should hear of the backends once a model is loaded."""
    notes, (chosen, _) = [], _chosen_gpu()
    if cpu_limit() != "NONE" and _has_module("cpu"):
        notes.append(
            f"--{os.environ['KCPP_CPU']} only turns off kcpp's own CPU kernels here: this build has one CPU module, "
            "made for the machine that built it. `make PORTABLE=1` builds the others."
        )
    if chosen and not _chosen_modules():
        notes.append(f"--use{chosen} has no effect: this build has no {GPU_NAMES[chosen]} backend.")
    if found_no_gpu and cpu_limit() != "FAILSAFE" and (tried := _chosen_modules() or built_gpus()):
        names = " or ".join(GPU_NAMES[name] for name in tried)
        notes.append(f"No usable {names} device was found, so the model runs on the CPU.")
    return notes
