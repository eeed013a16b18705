"""How much of this machine the process may use. In a container that is less than the machine has."""

import math
import os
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
