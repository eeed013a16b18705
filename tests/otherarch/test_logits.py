"""A converted model computes what transformers computes from the original."""

import json

import gguf
import numpy as np
import pytest
import torch
from transformers import AutoTokenizer, LlamaConfig, LlamaForCausalLM

import otherarch
from otherarch import _safetensors
from tests.otherarch import probe
from tests.otherarch.checkpoints import CONFIG, write_json, write_tokenizer
from tests.support.real_models import small_model, small_model_folder

TOKENS = np.random.default_rng(0).integers(0, 256, 100).tolist()
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 64}
ROPES = {
    "theta": {"rope_type": "default"},
    "linear": {"rope_type": "linear", "factor": 4.0},
    "llama3": {
        "rope_type": "llama3",
        "factor": 8.0,
        "low_freq_factor": 1.0,
        "high_freq_factor": 4.0,
        "original_max_position_embeddings": 64,
    },
    "yarn": YARN,
    "yarn-attention-factor": YARN | {"attention_factor": 0.9},
    "yarn-mscale": YARN | {"mscale": 2.0, "mscale_all_dim": 0.5},
}


def reference_logits(folder, tokens):
    with torch.no_grad():
        return LlamaForCausalLM.from_pretrained(folder, dtype=torch.float32)(torch.tensor([tokens])).logits[0].numpy()


def save_random_model(folder, dtype=torch.float32, shard_size="1GB", **changes):
    torch.manual_seed(0)
    model = LlamaForCausalLM(LlamaConfig(**CONFIG | changes))
    with torch.no_grad():
        # Norms start at one and biases at zero, which would hide a mix-up between them.
        for name, parameter in model.named_parameters():
            parameter.normal_(1.0 if "norm" in name else 0.0, 0.15)
    model.to(dtype).save_pretrained(folder, max_shard_size=shard_size)
    write_tokenizer(folder)


def relative_error(folder, output_type="F32"):
    otherarch.convert(folder, folder / "out.gguf", output_type)
    expected = reference_logits(folder, TOKENS)
    return np.linalg.norm(probe.logits(folder / "out.gguf", TOKENS) - expected) / np.linalg.norm(expected)


@pytest.fixture(scope="module")
def real_reference():
    text = "The lighthouse keeper counted 1,204 steps, and wrote: 'The capital of France is Paris.' Then she slept."
    tokens = AutoTokenizer.from_pretrained(small_model_folder()).encode(text)
    return tokens, reference_logits(small_model_folder(), tokens)


def test_real_model_at_f32(real_reference, tmp_path):
    tokens, expected = real_reference
    otherarch.convert(small_model_folder(), tmp_path / "out.gguf", "F32")
    actual = probe.logits(tmp_path / "out.gguf", tokens)
    (tmp_path / "out.gguf").unlink()  # half a gigabyte, which pytest would keep
    assert np.abs(actual - expected).max() < 2e-3


def test_real_model_at_q8_0(real_reference):
    tokens, expected = real_reference
    wanted, actual = (torch.tensor(rows).log_softmax(1) for rows in (expected, probe.logits(small_model(), tokens)))
    divergence = (wanted.exp() * (wanted - actual)).sum(1)
    assert divergence.mean() < 0.02


@pytest.mark.parametrize("spelling", ["rope_parameters", "rope_scaling"])
@pytest.mark.parametrize("rope", ROPES)
def test_rope(tmp_path, rope, spelling):
    save_random_model(tmp_path, rope_parameters=ROPES[rope] | {"rope_theta": 500.0})
    if spelling == "rope_scaling":
        config = json.loads((tmp_path / "config.json").read_text())
        scaling = config.pop("rope_parameters")
        config["rope_theta"] = scaling.pop("rope_theta")
        scaling["type"] = scaling.pop("rope_type")
        write_json(tmp_path / "config.json", config | {"rope_scaling": None if rope == "theta" else scaling})
    assert relative_error(tmp_path) < 1e-4


@pytest.mark.parametrize(
    "variant",
    [
        {"tie_word_embeddings": False},
        {"num_key_value_heads": 4},
        {"num_key_value_heads": 1, "head_dim": 40},
        {"attention_bias": True, "mlp_bias": True},
        {"dtype": torch.float16},
        {"dtype": torch.bfloat16},
    ],
    ids=str,
)
def test_layout(tmp_path, variant):
    save_random_model(tmp_path, **variant)
    assert relative_error(tmp_path) < 1e-4


def test_shards(tmp_path):
    save_random_model(tmp_path, shard_size="80KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    assert relative_error(tmp_path) < 1e-4


def test_tensors_larger_than_one_read(tmp_path, monkeypatch):
    monkeypatch.setattr(_safetensors, "VALUES_AT_ONCE", 64 * 21)  # 21 rows would end inside a head
    save_random_model(tmp_path)
    assert relative_error(tmp_path) < 1e-4


@pytest.mark.parametrize(("output_type", "tolerance"), [("F16", 0.005), ("BF16", 0.03), ("Q8_0", 0.05), ("Q4_0", 0.4)])
def test_output_types(tmp_path, output_type, tolerance):
    save_random_model(tmp_path, intermediate_size=80)
    assert relative_error(tmp_path, output_type) < tolerance
    types = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(tmp_path / "out.gguf").tensors}
    assert types["blk.0.attn_q.weight"] == output_type
    assert types["blk.0.attn_norm.weight"] == "F32"
    assert types["token_embd.weight"] == ("Q8_0" if output_type == "Q4_0" else output_type)
    assert types["blk.0.ffn_down.weight"] == ("BF16" if output_type == "BF16" else "F16")  # rows of 80 fill no block
