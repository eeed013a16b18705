"""Which GPU backend `make` builds, on made-up machines."""

import runpy

import pytest

from tests.support.binaries import ROOT

module_sets = runpy.run_path(ROOT / "llama.cpp/module_sets.py")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Has no toolkit and no device, until it is given programs."""
    for name in ("PATH", "CUDA_PATH", "ROCM_PATH", "VULKAN_SDK"):
        monkeypatch.setenv(name, str(tmp_path))
    for name in ("CUDA", "HIP", "VULKAN", "CUDAARCHS"):
        monkeypatch.delenv(name, raising=False)

    def give(*programs):
        for name in programs:
            (tmp_path / name).write_text("#!/bin/sh\necho 'GPU 0: made up'\n")
            (tmp_path / name).chmod(0o755)

    return give


def chosen(memory):
    return [gpu.name for gpu in module_sets["chosen_gpus"](memory)]


@pytest.mark.parametrize(
    ("programs", "gpus"), [(["nvcc"], []), (["nvidia-smi"], []), (["nvcc", "nvidia-smi"], ["cuda"])]
)
def test_a_backend_is_picked_when_both_toolkit_and_device_are_there(machine, tmp_path, programs, gpus):
    machine(*programs)
    assert (chosen(tmp_path / "memory"), chosen(None)) == (gpus, [])


@pytest.mark.parametrize(("name", "value", "gpus"), [("HIP", "1", ["hip"]), ("CUDA", "0", [])])
def test_a_switch_wins_and_lasts(machine, tmp_path, monkeypatch, name, value, gpus):
    machine("nvcc", "nvidia-smi", "hipcc")
    monkeypatch.setenv("HIP", "0")
    monkeypatch.setenv(name, value)
    assert chosen(tmp_path / "memory") == gpus
    module_sets["remember_switches"](tmp_path / "memory")
    monkeypatch.delenv(name)
    assert chosen(tmp_path / "memory") == gpus


@pytest.mark.parametrize(("value", "complaint"), [("1", "HIP=1 needs AMD's ROCm"), ("2", "HIP must be 1 or 0")])
def test_a_switch_that_cannot_be_followed_says_why(machine, monkeypatch, value, complaint):
    monkeypatch.setenv("HIP", value)
    with pytest.raises(SystemExit, match=complaint):
        chosen(None)


def test_vulkan_needs_recent_headers(machine, tmp_path, monkeypatch):
    machine("glslc")
    monkeypatch.setenv("VULKAN", "1")
    for name in ("vulkan", "spirv"):
        (tmp_path / "include" / name).mkdir(parents=True)
    (tmp_path / "include/vulkan/vulkan_core.h").write_text("#define VK_HEADER_VERSION 239")
    with pytest.raises(SystemExit, match=r"1\.3\.272 or later"):
        chosen(None)
    (tmp_path / "include/vulkan/vulkan_core.h").write_text("#define VK_EXT_layer_settings 1")
    assert chosen(None) == ["vulkan"]


def test_cuda_is_compiled_for_this_device_alone_unless_the_build_is_for_others(machine):
    machine("nvcc", "nvidia-smi")
    cuda, native = module_sets["GPUS"][0], "-DCMAKE_CUDA_ARCHITECTURES=native"
    assert [native in module_sets["options_for"](cuda, portable) for portable in (False, True)] == [True, False]
