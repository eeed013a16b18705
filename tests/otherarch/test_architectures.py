"""The safetensors architectures beside Llama compute what transformers computes."""

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import otherarch
from tests.otherarch import probe
from tests.otherarch.checkpoints import edit_json, write_tokenizer
from tests.otherarch.old_families import error_of, random_model

GROUPED = {"intermediate_size": 96, "num_key_value_heads": 2}
YARN = {"rope_type": "yarn", "factor": 4.0, "original_max_position_embeddings": 32, "rope_theta": 1e6}
MODELS = {
    "mistral": ("mistral", GROUPED | {"sliding_window": None}),
    "mistral-nemo": ("mistral", GROUPED | {"head_dim": 32}),
    "qwen2": ("qwen2", GROUPED),
    "qwen2-tied-yarn": ("qwen2", GROUPED | {"tie_word_embeddings": True, "rope_parameters": YARN}),
    "qwen3": ("qwen3", GROUPED | {"head_dim": 32}),
    "gpt2": ("gpt2", {}),
    "gpt2-own-head": ("gpt2", {"tie_word_embeddings": False, "n_inner": 96}),
}


def saved(folder, model_type, changes, shard_size="80KB"):
    model = random_model(model_type, **changes)
    model.save_pretrained(folder, max_shard_size=shard_size)
    write_tokenizer(folder)
    return model


def converted(folder, output_type="F32"):
    otherarch.convert(folder, folder / "out.gguf", output_type)
    return folder / "out.gguf"


@pytest.mark.parametrize("name", MODELS)
def test_logits_from_shards(tmp_path, name):
    model = saved(tmp_path, *MODELS[name])
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    # ggml reads GELU from a table of F16 values.
    assert error_of(converted(tmp_path), model) < (2e-3 if "gpt2" in name else 1e-4)


def test_gpt2_as_it_was_first_published(tmp_path):
    model = saved(tmp_path, "gpt2", {}, shard_size="1GB")
    weights = {
        name.removeprefix("transformer."): each for name, each in load_file(tmp_path / "model.safetensors").items()
    }
    save_file(weights | {"h.0.attn.bias": np.ones((1, 1, 128, 128), np.float32)}, tmp_path / "model.safetensors")
    assert error_of(converted(tmp_path, "Q8_0"), model) < 0.04
    types = {each.name: each.tensor_type.name for each in gguf.GGUFReader(tmp_path / "out.gguf").tensors}
    assert [types[f"{name}.weight"] for name in ("token_embd", "position_embd", "blk.0.ffn_up")] == [
        "F16",
        "F32",
        "Q8_0",
    ]


@pytest.mark.parametrize(
    ("model_type", "changes", "context"),
    [("mistral", {}, 48), ("qwen2", {"use_sliding_window": True}, 48), ("qwen2", {"use_sliding_window": False}, 128)],
)
def test_the_context_ends_where_a_window_would_begin_to_slide(tmp_path, model_type, changes, context):
    saved(tmp_path, model_type, GROUPED)
    edit_json(tmp_path / "config.json", sliding_window=48, **changes)
    assert probe.describe(converted(tmp_path))["context"] == context


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("qwen3", {"attention_bias": True}, "that Qwen lacks"),
        ("qwen3", {"architectures": ["Qwen3MoeForCausalLM"]}, "Qwen3MoeForCausalLM, .* Use a GGUF of this model"),
        ("gpt2", {"activation_function": "relu"}, "'relu', and GPT-2 has gelu"),
        ("gpt2", {"scale_attn_by_inverse_layer_idx": True}, "scales attention"),
    ],
)
def test_variants_that_would_compute_otherwise(tmp_path, name, changes, message):
    saved(tmp_path, *MODELS[name])
    edit_json(tmp_path / "config.json", **changes)
    with pytest.raises(otherarch.ConversionError, match=message):
        converted(tmp_path)
