"""The peak memory and the idle CPU of a server with all its child processes. Reads Linux's /proc."""

import re
import time
from collections import defaultdict
from pathlib import Path

import psutil

from bench.results import BenchError, Footprint

SETTLE_SECONDS = 3.0
IDLE_SECONDS = 5.0


def measure_footprint(pid: int) -> Footprint:
    time.sleep(SETTLE_SECONDS)
    try:
        root = psutil.Process(pid)
        tree = [root, *root.children(recursive=True)]
        idle_core_share = _core_share(tree)
        return Footprint(peak_bytes=_peak_bytes(tree), idle_core_share=idle_core_share)
    except (psutil.Error, OSError) as error:
        raise BenchError(f"cannot read its memory and CPU use: {error}") from error


def _core_share(tree: list[psutil.Process]) -> float:
    def cpu_seconds() -> float:
        return sum(times.user + times.system for times in (process.cpu_times() for process in tree))

    before = cpu_seconds()
    time.sleep(IDLE_SECONDS)
    return (cpu_seconds() - before) / IDLE_SECONDS


def _peak_bytes(tree: list[psutil.Process]) -> int:
    """Each process's resident peak, with a file that several of them map counted once.

    Sampling would miss short peaks, and proportional set sizes shrink when an unrelated process maps the same model.
    """
    shared_by_file: defaultdict[str, list[int]] = defaultdict(list)
    for process in tree:
        for mapping in process.memory_maps():
            if mapping.path.startswith("/"):
                shared_by_file[mapping.path].append(mapping.shared_clean + mapping.shared_dirty)
    counted_twice = sum(sum(sizes) - max(sizes) for sizes in shared_by_file.values())
    return sum(high_water_mark(process.pid) for process in tree) - counted_twice


def high_water_mark(pid: int) -> int:
    found = re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text())
    return int(found[1]) * 1024 if found else 0  # a process that has ended has none
