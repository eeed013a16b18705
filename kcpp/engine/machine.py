"""This machine's CPU, and how much of it and of the memory the process may use. In a container that is not all."""

import math
import os
import platform
from pathlib import Path

import psutil

_CGROUP = Path("/sys/fs/cgroup")


def _numbers_in(path: Path) -> list[int]:
    """Empty if the file is missing, or says "max" for no limit."""
    try:
        return [int(word) for word in path.read_text().split()]
    except (OSError, ValueError):
        return []


def available_memory(cgroup: Path = _CGROUP) -> int:
    # Not less `memory.current`, which counts cached files that would give way.
    return min([psutil.virtual_memory().available, *_numbers_in(cgroup / "memory.max")])


def thread_limit(cgroup: Path = _CGROUP) -> int | None:
    """The cores that the process is held to, if they are fewer than the machine's."""
    limits = [len(os.sched_getaffinity(0))] if hasattr(os, "sched_getaffinity") else []
    if len(quota := _numbers_in(cgroup / "cpu.max")) == 2:
        limits.append(math.ceil(quota[0] / quota[1]))
    return min((limit for limit in limits if limit < (psutil.cpu_count(logical=False) or 1)), default=None)


def _cpu_facts() -> dict[str, str]:
    """Empty on systems other than Linux."""
    cpuinfo = Path("/proc/cpuinfo")
    lines = cpuinfo.read_text().splitlines() if cpuinfo.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def cpu_name() -> str:
    facts = _cpu_facts()
    name = facts.get("model name") or platform.processor() or platform.machine()
    # Virtual machines often give only the brand, and the family is what tells the generation.
    return f"{name} (family {facts['cpu family']}, model {facts['model']})" if "cpu family" in facts else name


def vector_instructions() -> list[str]:
    facts = _cpu_facts()
    features = facts.get("flags", facts.get("Features", "")).split()
    return [name for name in features if name.startswith(("avx", "amx", "fma", "f16c", "asimd", "sve", "i8mm"))]
