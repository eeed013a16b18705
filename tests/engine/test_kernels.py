"""The choice of CPU kernels, on whole models. tests/native/kernels checks each kernel."""

import shutil
from pathlib import Path

import pytest

from kcpp.engine import machine
from tests.support.engines import complete, opened
from tests.support.real_models import small_model
from tests.support.tiny_models import KINDS, tiny_model

CPU_INFO = Path("/proc/cpuinfo")
pytestmark = pytest.mark.skipif(not CPU_INFO.exists() or "avx2" not in CPU_INFO.read_text(), reason="needs AVX2")

COUNTING = "Counting: " + ", ".join(map(str, range(1, 20))) + ","


@pytest.fixture
def own_copy(tmp_path):
    return Path(shutil.copy(small_model(), tmp_path))


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def continued(model):
    return complete(model, COUNTING, temperature=0, max_length=12)[0]


def test_models_with_different_kernels_are_open_together(own_copy):
    with opened(own_copy) as best, opened(own_copy, kernels="avx2") as avx2:
        assert not is_mapped(own_copy)
        with opened(own_copy, kernels="stock") as stock:
            assert is_mapped(own_copy)
            assert [continued(model) for model in (best, avx2, stock)] == [" 20, 21, 22,"] * 3


@pytest.mark.parametrize("spare_bytes", [-70_000_000, 450_000_000])
def test_a_model_that_would_fill_memory_stays_mapped(spare_bytes, own_copy, monkeypatch):
    monkeypatch.setattr(machine, "available_memory", lambda: own_copy.stat().st_size + spare_bytes)
    with opened(own_copy, no_memory_check=spare_bytes < 0) as model:
        assert is_mapped(own_copy)
        assert continued(model) == " 20, 21, 22,"


@pytest.mark.parametrize("kind", KINDS)
def test_each_kind_of_model_writes_what_it_does_with_stock_kernels(kind, tmp_path):
    path = tiny_model(kind, tmp_path, quantized=True)
    with opened(path) as ours:
        assert not is_mapped(path)
        with opened(path, kernels="stock") as stock:
            texts = [complete(model, COUNTING, temperature=0, max_length=4)[0] for model in (ours, stock)]
    assert texts[0] == texts[1]
