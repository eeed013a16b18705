"""A real vocabulary, stripped and damaged as old converters left it, tokenizes as it did before."""

import json

import numpy as np
import pytest
from gguf import TokenType
from tokenizers import Tokenizer

import otherarch
from otherarch._legacy._byte_pairs import rebuild_merges
from otherarch._legacy._cursor import Cursor
from otherarch._legacy._gguf_header import GgufHeader
from otherarch._legacy._vocabulary import NEOX, shipped_vocabulary
from tests.otherarch import probe
from tests.otherarch.checkpoints import write_tokenizer
from tests.otherarch.old_families import as_mpt, as_neox, random_model
from tests.otherarch.old_files import BYTE_PAIR_TOKENS, old_llama, random_llama_tensors
from tests.support.real_models import small_model_folder
from tests.support.scripted import BUILD

SAMPLES = BUILD / "llama.cpp" / "source" / "models"


def converted(old, folder):
    otherarch.convert_legacy(old.write(folder / "old.bin", "F16"), folder / "out.gguf")
    return folder / "out.gguf"


def assert_tokenizes_as(path, name, start=()):
    """Against the texts and ids that llama.cpp keeps beside each vocabulary."""
    texts = (SAMPLES / f"{name}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")[:-1]
    expected = [[*start, *map(int, line.split())] for line in (SAMPLES / f"{name}.out").read_text().splitlines()]
    assert len(texts) > 40
    assert probe.tokenize(path, texts) == expected


def as_decoded_text(tokens):
    return [token.decode(errors="replace").encode() for token in tokens]


def test_llama_without_scores(tmp_path):
    name = "ggml-vocab-llama-spm.gguf"
    with (SAMPLES / name).open("rb") as file:
        pieces = GgufHeader(Cursor(file, name)).values["tokenizer.ggml.tokens"].content
    first = as_decoded_text([" ⁇ ".encode(), b"", b"", *(bytes([byte]) for byte in range(256))])
    tokens = first + [piece.replace("▁".encode(), b" ") for piece in pieces[259:]]
    old = old_llama(random_llama_tensors(32000), "ggml", tokens=tokens)
    assert_tokenizes_as(converted(old, tmp_path), name, start=[1])


def test_neox_is_repaired_beside_another_models_tokenizer(tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps({"model": {"type": "WordPiece", "vocab": {"a": 0}}}))
    tokens = as_decoded_text(shipped_vocabulary(NEOX).tokens[:50277]) + [b""] * 27
    old = as_neox(random_model("gpt_neox", vocab_size=len(tokens), hidden_size=32), tokens=tokens)
    assert_tokenizes_as(converted(old, tmp_path), NEOX)


def test_mpt_is_decoded_and_gets_its_merges_back(tmp_path):
    tokens = shipped_vocabulary(NEOX).tokens[:50277]
    tokens += tokens[-1:] * 155
    old = as_mpt(random_model("mpt", vocab_size=len(tokens), d_model=32), tokens=tokens)
    assert_tokenizes_as(converted(old, tmp_path), NEOX)


def test_rebuilt_merges_are_those_of_training():
    model = json.loads((small_model_folder() / "tokenizer.json").read_bytes())["model"]
    merges = list(rebuild_merges(sorted(model["vocab"], key=model["vocab"].get)[:10000]).values())
    assert len(merges) > 9000
    assert merges == [each if isinstance(each, str) else " ".join(each) for each in model["merges"][: len(merges)]]


def test_an_unknown_damaged_vocabulary_needs_its_tokenizer(tmp_path):
    write_tokenizer(tmp_path)
    original = Tokenizer.from_file(str(tmp_path / "tokenizer.json"))
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    in_order = [*visible, *sorted(set(range(256)) - set(visible))]
    tokens = as_decoded_text([*(bytes([byte]) for byte in in_order), b"ab", b"<s>", b"</s>", *[b""] * 29])
    old = as_neox(random_model("gpt_neox"), tokens=tokens)
    assert probe.tokenize(converted(old, tmp_path), ["naïve ab</s>"]) == [original.encode("naïve ab</s>").ids]
    (tmp_path / "tokenizer.json").unlink()
    with pytest.raises(otherarch.ConversionError, match=r"Put the original model's tokenizer\.json beside it"):
        converted(old, tmp_path)


def test_added_tokens_and_padding(tmp_path):
    path = converted(as_neox(random_model("gpt_neox")), tmp_path)
    with path.open("rb") as file:
        values = GgufHeader(Cursor(file, path.name)).values
    end = BYTE_PAIR_TOKENS.index(b"<|endoftext|>")
    assert values["tokenizer.ggml.eos_token_id"].content == end
    types = np.array(values["tokenizer.ggml.token_type"].content)
    assert types[end - 1 : end + 2].tolist() == [TokenType.NORMAL, TokenType.CONTROL, TokenType.UNUSED]
