"""Each CPU module, on this CPU and on emulated older ones."""

import subprocess
from pathlib import Path

import pytest

from tests.support.binaries import answers, cpu_module_in, run, uses_our_kernels

# What each needs beyond the one that it builds on, by the names in /proc/cpuinfo.
VARIANTS = {
    "x64": "sse2",
    "sandybridge": "avx",
    "haswell": "avx2",
    "alderlake": "avx_vnni",
    "skylakex": "avx512bw",
    "icelake": "avx512vbmi",
    "zen4": "avx512_bf16",
    "sapphirerapids": "amx_int8",
}


@pytest.fixture(scope="module")
def unpacked(binary, env, tmp_path_factory):
    """A program, and each CPU module's place beside it. The modules themselves are set aside."""
    folder = tmp_path_factory.mktemp("unpacked")
    assert run(binary, "--unpack", folder, env=env).returncode == 0
    modules = {path.stem.rpartition("-")[2]: path for path in folder.rglob("_native/libggml-cpu-*.so")}
    assert modules.keys() == VARIANTS.keys()
    for module in modules.values():
        module.rename(module.with_suffix(".aside"))
    return folder / "kcpp", modules


@pytest.mark.parametrize("variant", VARIANTS)
def test_each_variant_answers_with_its_own_kernels_and_with_ours(unpacked, env, variant):
    features = Path("/proc/cpuinfo").read_text().split()
    if VARIANTS[variant] not in features:
        pytest.skip(f"this CPU lacks {VARIANTS[variant]}")
    program, modules = unpacked
    modules[variant].hardlink_to(modules[variant].with_suffix(".aside"))
    try:
        logs = [answers(program, env=env, flags=("--kernels", kernels)) for kernels in ("stock", "auto")]
    finally:
        modules[variant].unlink()
    assert list(map(cpu_module_in, logs)) == [variant] * 2
    assert list(map(uses_our_kernels, logs)) == [False, "avx2" in features]


@pytest.mark.parametrize(("flag", "variant"), [("--noavx2", "sandybridge"), ("--failsafe", "x64")])
def test_a_flag_picks_an_older_variant(binary, env, flag, variant):
    log = answers(binary, env=env, flags=[flag])
    assert (cpu_module_in(log), uses_our_kernels(log)) == (variant, False)


@pytest.mark.parametrize(
    ("cpu", "variant"), [("qemu64", "x64"), ("SandyBridge", "sandybridge"), ("Haswell", "haswell")]
)
def test_emulated_cpu_gets_the_best_variant_that_it_can_run(binary, env, tool, tmp_path, cpu, variant):
    qemu, library = tool("qemu-x86_64", "qemu-user"), tmp_path / "stay_emulated.so"
    source = Path(__file__).with_name("stay_emulated.c")
    subprocess.run(["cc", "-shared", "-fPIC", f'-DQEMU="{qemu}"', source, "-o", library], check=True)
    log = answers(qemu, binary, env=env | {"QEMU_CPU": cpu, "QEMU_SET_ENV": f"LD_PRELOAD={library}"})
    assert (cpu_module_in(log), uses_our_kernels(log)) == (variant, variant == "haswell")
