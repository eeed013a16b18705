"""Conversions of real models, which download 700 MB. `make test-conversions` runs them."""

import os
from functools import cache
from unittest import mock

import pytest
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer
from transformers.convert_slow_tokenizer import bytes_to_unicode

import otherarch
from kcpp.models import find_original
from tests.otherarch import probe
from tests.otherarch.old_families import as_gpt2, as_neox, logits_of, round_weights
from tests.otherarch.old_files import TYPE_IDS
from tests.otherarch.test_vocabulary import TEXTS
from tests.support.real_models import TEST_HOME

GPT2, PYTHIA = "openai-community/gpt2", "EleutherAI/pythia-70m"
SENTENCE = "The lighthouse keeper counted 1,204 steps, and wrote: 'The capital of France is Paris.' Then she slept."


@cache
def gpt2_folder():
    with mock.patch.dict(os.environ, KCPP_HOME=str(TEST_HOME)):
        return find_original(f"hf:{GPT2}", lambda _progress: None).path


def loaded(source, **options):
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32, **options)
    return model, AutoTokenizer.from_pretrained(source)


def check(path, model, tokenizer, most_divergence):
    texts = [SENTENCE, *TEXTS]
    assert probe.tokenize(path, texts) == [tokenizer.encode(text) for text in texts]
    tokens = tokenizer.encode(SENTENCE)
    wanted, actual = (
        torch.tensor(rows).log_softmax(1) for rows in (logits_of(model, tokens), probe.logits(path, tokens))
    )
    divergence = (wanted.exp() * (wanted - actual)).sum(1).mean().item()
    print(f"\nmean KL divergence {divergence:.2g}")
    for file in path.parent.iterdir():
        file.unlink()  # pytest would keep gigabytes
    assert divergence < most_divergence


@pytest.mark.parametrize(("output_type", "most_divergence"), [("F32", 1e-4), ("Q8_0", 0.005)])
def test_gpt2_from_safetensors(tmp_path, output_type, most_divergence):
    otherarch.convert(gpt2_folder(), tmp_path / "out.gguf", output_type)
    check(tmp_path / "out.gguf", *loaded(gpt2_folder()), most_divergence)


@pytest.mark.parametrize(("type_name", "generation"), [("Q4_1", "P"), ("Q4_0", "A"), ("Q5_1", "B")])
def test_gpt2_as_an_old_file(tmp_path, type_name, generation):
    model, tokenizer = loaded(gpt2_folder())
    byte_of = {character: byte for byte, character in bytes_to_unicode().items()}
    tokens = [bytes(map(byte_of.get, text)) for text in tokenizer.convert_ids_to_tokens(range(len(tokenizer)))]
    old = as_gpt2(model, quantization_version=int(generation == "B"), tokens=tokens)
    # The output table stays whole, since its inputs' rounding would outweigh all else.
    table = old.tensors["model/wte"].copy()
    old.tensors["model/wte"] = (TYPE_IDS["F32"], table.shape, table.tobytes())
    otherarch.convert_legacy(old.write(tmp_path / "old.bin", type_name, generation), tmp_path / "out.gguf")
    round_weights(model, type_name, generation, turned=".c_")
    model.lm_head.weight.data.copy_(torch.from_numpy(table))
    check(tmp_path / "out.gguf", model, tokenizer, 0.005)


def test_pythia_as_an_old_file(tmp_path):
    model, tokenizer = loaded(PYTHIA, hidden_act="gelu_new")
    tokens = [tokenizer.decode([token]).encode() for token in range(model.config.vocab_size)]
    old = as_neox(model, oldest=True, tokens=tokens)
    otherarch.convert_legacy(old.write(tmp_path / "old.bin", "F32"), tmp_path / "out.gguf")
    check(tmp_path / "out.gguf", model, tokenizer, 1e-3)
