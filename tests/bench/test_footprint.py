import subprocess
import sys

import pytest

from bench import footprint

MIB = 1 << 20

# Parent and child each read the whole file, and the child alone has held, and freed, 150 MiB more.
FAMILY = """
import mmap, os, sys
child = os.fork()
with open(sys.argv[1], "rb") as file:
    mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
mapped[::4096]
if not child:
    len(b"x" * (150 << 20))
os.write(1, b"ready\\n")
sys.stdin.read()
if child:
    os.wait()
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_counts_a_childs_past_peak_and_a_shared_file_once(tmp_path, monkeypatch):
    monkeypatch.setattr(footprint, "SETTLE_SECONDS", 0)
    monkeypatch.setattr(footprint, "IDLE_SECONDS", 0.01)
    weights = tmp_path / "weights"
    weights.write_bytes(bytes(64 * MIB))
    command = [sys.executable, "-c", FAMILY, weights]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as family:
        assert [family.stdout.readline() for _ in range(2)] == [b"ready\n"] * 2
        peak = footprint.measure_footprint(family.pid).peak_bytes
    assert (150 + 64) * MIB < peak < (150 + 2 * 64) * MIB
