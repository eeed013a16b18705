"""kcpp --convert, as a user runs it."""

import signal
import subprocess

import gguf
import numpy as np
import psutil
import pytest

import otherarch
from kcpp.cli.entry import run
from tests.otherarch import probe
from tests.otherarch.checkpoints import write_checkpoint
from tests.otherarch.old_files import old_llama, random_llama_tensors
from tests.support.servers import KCPP, wait_until

WIDE = {"hidden_size": 256, "intermediate_size": 256}  # K-quants have blocks of 256


@pytest.fixture
def folder(tmp_path):
    return write_checkpoint(tmp_path / "model", **WIDE)


@pytest.fixture
def output(tmp_path):
    (tmp_path / "out").mkdir()
    return tmp_path / "out" / "mine.gguf"


@pytest.fixture
def kcpp(capfd):
    def status_and_text(*arguments):
        return run([str(argument) for argument in arguments]), "".join(capfd.readouterr())

    return status_and_text


def type_of(path):
    return next(each.tensor_type.name for each in gguf.GGUFReader(path).tensors if each.name == "blk.0.attn_q.weight")


@pytest.mark.parametrize(("flags", "expected"), [([], "Q8_0"), (["--quantize", "bf16"], "BF16")])
def test_folder(kcpp, folder, output, flags, expected):
    status, text = kcpp(folder, "--convert", output, *flags)
    assert (status, type_of(output), list(output.parent.iterdir())) == (0, expected, [output])
    assert f"Wrote {output} (" in text


def test_k_quant_of_a_folder(kcpp, tmp_path, folder, output):
    assert kcpp(folder, "--convert", output, "--quantize", "Q6_K")[0] == 0
    assert (type_of(output), list(output.parent.iterdir())) == ("Q6_K", [output])
    otherarch.convert(folder, tmp_path / "exact.gguf", "F32")
    exact, quantized = (probe.logits(path, list(range(20))) for path in (tmp_path / "exact.gguf", output))
    assert np.linalg.norm(quantized - exact) < 0.1 * np.linalg.norm(exact)


def test_an_old_file_keeps_its_type_and_can_then_get_another(kcpp, tmp_path, output):
    old = old_llama(random_llama_tensors(width=256, inner=256), "ggjt1").write(tmp_path / "old.bin", "Q5_1", "A")
    assert (kcpp(old, "--convert", output)[0], type_of(output)) == (0, "Q5_1")
    assert "is a GGUF file already" in kcpp(output, "--convert", tmp_path / "next.gguf")[1]
    status, text = kcpp(output, "--convert", tmp_path / "next.gguf", "--quantize", "Q4_K_M")
    assert (status, type_of(tmp_path / "next.gguf")) == (0, "Q4_K")
    assert "is quantized already" in text


def test_forceversion(kcpp, tmp_path, output):
    old = old_llama(random_llama_tensors(), "ggjt1").write(tmp_path / "old.bin", "Q4_0", "A")
    for mode in (["--convert", output], ["--prompt", "a"]):
        assert "it is not of version 5" in kcpp(old, "--forceversion", 5, *mode)[1]


def test_forceversion_says_that_it_is_not_for_other_models(kcpp, folder):
    status, text = kcpp(folder, "--forceversion", 5, "--prompt", "a", "--genlimit", 1, "--threads", 1, "--nodiskcache")
    assert (status, "--forceversion has no effect" in text) == (0, True), text


def test_nothing_is_overwritten(kcpp, folder, output):
    output.write_bytes(b"mine")
    status, text = kcpp(folder, "--convert", output)
    assert (status, [path.read_bytes() for path in output.parent.iterdir()]) == (2, [b"mine"])
    assert "exists already" in text


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--convert", "out/mine.txt"], "must end in .gguf"),
        (["--convert", "absent/mine.gguf"], "absent does not exist"),
        (["--convert", "out/mine.gguf", "--quantize", "Q7"], "Q4_K_M"),
        (["--quantize", "Q4_0"], "needs --convert FILE"),
        (["--convert", "out/mine.gguf", "--cli"], "cannot be combined"),
    ],
)
def test_bad_flags(kcpp, folder, output, monkeypatch, flags, message):
    monkeypatch.chdir(folder.parent)
    status, text = kcpp(folder, *flags)
    assert status != 0
    assert message in text
    assert not list(output.parent.iterdir())


def test_the_quantizer_names_its_failure(kcpp, tmp_path, folder, output):
    otherarch.convert(folder, source := tmp_path / "odd.gguf", "F16")
    source.write_bytes(source.read_bytes().replace(b"llama.block_count", b"llama.block_total"))
    status, text = kcpp(source, "--convert", output, "--quantize", "Q4_K_M")
    assert (status, list(output.parent.iterdir())) == (2, [])
    assert f"Cannot quantize {source}: key not found in model: llama.block_count" in text


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_quantization_leaves_nothing(tmp_path, output, stop):
    large = write_checkpoint(tmp_path / "large", hidden_size=256, intermediate_size=16384, num_hidden_layers=1)
    command = [*KCPP, large, "--convert", output, "--quantize", "IQ4_XS", "--threads", "1"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: list(output.parent.glob(f"*/*/{output.name}")) or process.poll() is not None)
        (quantizer,) = psutil.Process(process.pid).children()
        process.send_signal(stop)
        assert "Traceback" not in process.stderr.read()
    assert (process.returncode, list(output.parent.iterdir()), quantizer.is_running()) == (128 + stop, [], False)


def test_what_a_killed_run_left_is_cleared(kcpp, folder, output):
    leftover = output.with_name(f"{output.name}.unfinished") / "files" / output.name
    leftover.parent.mkdir(parents=True)
    leftover.write_bytes(b"half")
    assert (kcpp(folder, "--convert", output)[0], list(output.parent.iterdir())) == (0, [output])
