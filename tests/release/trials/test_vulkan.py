"""The release binary, with Mesa's software device for a GPU."""

import os
import re
from pathlib import Path

import pytest

from tests.support.binaries import ROOT, answers, make, uses_our_kernels

FILE = ROOT / "build/release/kcpp-vulkan"


@pytest.fixture(scope="module")
def with_vulkan():
    if given := os.environ.get("KCPP_BINARY"):
        return Path(given).resolve()
    make("binary", "VULKAN=1", f"BINARY={FILE}")
    return FILE


@pytest.fixture
def software_device(env):
    drivers = list(Path("/usr/share/vulkan/icd.d").glob("lvp_icd*.json"))
    assert drivers, "This trial needs Mesa's driver: apt install mesa-vulkan-drivers"
    # llama.cpp passes over a software device unless it is named.
    return env | {"VK_ICD_FILENAMES": ":".join(map(str, drivers)), "GGML_VK_VISIBLE_DEVICES": "0"}


def test_vulkan_generates(with_vulkan, software_device):
    log = answers(with_vulkan, env=software_device)
    assert re.search(r"Device .*llvmpipe.* (\d+) of \1 layers on the GPU", log), log


def test_vulkan_device_is_picked_by_its_flag(with_vulkan, software_device):
    del software_device["GGML_VK_VISIBLE_DEVICES"]
    assert "layers on the GPU" in answers(with_vulkan, env=software_device, flags=["--usevulkan", 0])


def test_vulkan_without_a_device_says_so_and_uses_the_cpu(with_vulkan, env, tmp_path):
    log = answers(with_vulkan, env=env | {"VK_ICD_FILENAMES": str(tmp_path / "none.json")})
    assert "Note     No usable Vulkan device was found, so the model runs on the CPU." in log
    assert uses_our_kernels(log)


def test_vulkan_is_not_even_loaded_with_failsafe(with_vulkan, software_device):
    assert "vulkan" not in answers(with_vulkan, env=software_device, flags=["--failsafe"]).lower()
