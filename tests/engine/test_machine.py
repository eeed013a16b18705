import os

import psutil

from kcpp.engine import machine


def test_a_containers_limits_count(tmp_path, monkeypatch):
    monkeypatch.setattr(psutil, "cpu_count", lambda logical: 32)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: range(64))
    (tmp_path / "memory.max").write_text("max\n")
    (tmp_path / "cpu.max").write_text("max 100000\n")
    assert (machine.available_memory(tmp_path) > 1000, machine.thread_limit(tmp_path)) == (True, None)

    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: range(6))
    assert machine.thread_limit(tmp_path) == 6
    (tmp_path / "memory.max").write_text("1000\n")
    (tmp_path / "cpu.max").write_text("250000 100000\n")
    assert (machine.available_memory(tmp_path), machine.thread_limit(tmp_path)) == (1000, 3)
