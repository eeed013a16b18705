"""Each bad file gets its name, the cause and the next step, in one line."""

import re

import gguf
import pytest

from kcpp._errors import ModelError
from kcpp.cli.entry import run
from kcpp.models import FileKind, inspect_gguf
from kcpp.models._gguf_header import TENSOR_TYPES
from tests.loading.helpers import info_of
from tests.support.toy_models import toy_model


def holding(content):
    return lambda path, toy: path.write_bytes(content(toy.read_bytes()) if callable(content) else content)


def model(architecture="llama", **options):
    return lambda path, _toy: toy_model(path, architecture, **options)


def complaint(capfd, path, *flags):
    assert run([str(path), "--prompt", "Hi", "--threads", "1", *flags]) in (2, 3)
    printed = capfd.readouterr()
    (line,) = printed.err.splitlines()
    assert not printed.out
    return line


BAD_FILES = {
    "half": (holding(lambda whole: whole[: len(whole) // 2]), "is incomplete: it has .* download it again"),
    "one byte short": (holding(lambda whole: whole[:-1]), "is incomplete"),
    "cut in the header": (holding(lambda whole: whole[:2000]), "is incomplete.* Download it again"),
    "empty": (holding(b""), "is empty. Download it again"),
    "zeros": (holding(bytes(4096)), "starts with zeros.* download"),
    "zeros after its start": (holding(lambda whole: whole[:24].ljust(len(whole), b"\0")), "is damaged.* Download"),
    "web page": (holding(b"<!DOCTYPE html><title>Models</title>"), "is a web page.* download button"),
    "error message": (holding(b'{"error": "Invalid credentials"}'), "a short text.*Invalid credentials.* Download"),
    "archive": (holding(b"PK\x03\x04" + bytes(99)), "an archive.* Unpack"),
    "pointer": (holding(b"version https://git-lfs.github.com/spec/v1\n"), "is a Git LFS pointer.*git lfs pull"),
    "future": (holding(lambda whole: b"GGUF\x09" + whole[5:]), "GGUF version 9.* update"),
    "big-endian": (model(endianess=gguf.GGUFEndian.BIG, quantized=False), "big-endian.* Use the ordinary"),
    "unknown": (model("llama9"), "unknown model architecture: 'llama9'.* update"),
    "lacks a tensor": (model(edit=lambda all: all.pop("blk.1.attn_q.weight")), "blk.1.attn_q.* another GGUF"),
    "aborts": (model(metadata={".block_count": 100_000}), "process ended.* another GGUF"),
    "projector": (model("clip", metadata={"general.type": "mmproj"}), "is a projector.* --mmproj"),
    "lora": (model(metadata={"general.type": "adapter"}), "is a LoRA adapter.* --lora"),
    "control vector": (model("controlvector"), "is a control vector.* --control-vector"),
    "embedder": (model("bert"), "for embeddings.* --embeddingsmodel"),
    "encoder-decoder": (model("t5"), "is an encoder-decoder.* Choose a chat"),
    "diffusion": (model("llada"), "is a diffusion model.* Choose a chat"),
    "image model": (model("flux"), "for making images.* Choose a chat"),
    "vocabulary": (model(edit=dict.clear), "without weights.* --vocabonly"),
}


@pytest.mark.parametrize("name", BAD_FILES)
def test_a_bad_file(tmp_path, toy, capfd, name):
    write, expected = BAD_FILES[name]
    write(tmp_path / "bad.gguf", toy)
    assert re.match(rf"kcpp: .*bad\.gguf.*{expected}", complaint(capfd, tmp_path / "bad.gguf"))


def test_the_adapter_refuses_by_kind_too(tmp_path):
    with pytest.raises(ModelError, match="llada, is a diffusion model"):
        info_of(toy_model(tmp_path / "llada.gguf", "llada"))


def test_bad_parts(tmp_path, capfd):
    first = toy_model(tmp_path / "a.gguf", split_max_tensors=15)
    second, third = (tmp_path / f"a-0000{number}-of-00003.gguf" for number in (2, 3))
    assert (inspect_gguf(third).path, inspect_gguf(third).parts) == (first, 3)

    (tmp_path / "renamed.gguf").write_bytes(second.read_bytes())
    assert "renamed.gguf is part 2 of 3" in complaint(capfd, tmp_path / "renamed.gguf")
    third.write_bytes(third.read_bytes()[:-99])
    assert f"{third.name} is incomplete" in complaint(capfd, first)
    toy_model(tmp_path / "b.gguf", experts=True, split_max_tensors=15)
    (tmp_path / "b-00003-of-00003.gguf").replace(third)
    assert "do not belong together" in complaint(capfd, first)
    second.unlink()
    assert f"{second.name} is missing" in complaint(capfd, first)


def test_no_damage_to_a_header_escapes_as_another_error(tmp_path, toy):
    whole, path, refused = toy.read_bytes(), tmp_path / "damaged.gguf", 0
    for position in range(0, 9000, 23):
        path.write_bytes(whole[:position] + b"\xff" + whole[position + 1 :])
        try:
            inspect_gguf(path, FileKind.TEXT_MODEL)
        except ModelError:
            refused += 1
    assert refused > 100


def test_the_sizes_of_tensor_types_are_ggmls():
    known = {int(kind): (kind.name, *sizes) for kind, sizes in gguf.GGML_QUANT_SIZES.items()}
    assert len(shared := known.keys() & TENSOR_TYPES.keys()) > 30
    assert all(known[number] == TENSOR_TYPES[number] for number in shared)


def test_analyze_describes_a_file(tmp_path, capfd):
    path = toy_model(tmp_path / "a.gguf", experts=True, metadata={"general.name": "red\x1b[31m"})
    assert run(["--analyze", str(path), "--usecpu", "-c", "99999", "--rambudget", "50"]) == 0
    printed = capfd.readouterr().out
    assert "4 layers, 2 of 4 experts, trained on 512 tokens" in printed
    assert re.search(r"Memory   RAM: \d+ MB of 52 MB free \(weights 1 MB, context 102 MB", printed)
    assert re.search(r"It would not load: .* --contextsize \d+ would fit", printed)
    assert r'general.name = "red\x1b[31m"' in printed
    assert re.search(r"blk.3.ffn_up_exps.weight +Q8_0 +64 x 128 x 4\n", printed)

    assert run(["--analyze", str(toy_model(path, "clip"))]) == 0
    assert "Kind     A projector" in capfd.readouterr().out
