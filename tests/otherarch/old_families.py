"""Models of transformers, tiny and random or real, laid out as each family's old converter did."""

import re

import numpy as np
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from tests.otherarch import probe
from tests.otherarch.old_files import BYTE_PAIR_TOKENS, RWKV_TYPE_IDS, VOCABULARY_SIZE, OldModel, encode, old_llama

TOKENS = np.random.default_rng(0).integers(0, 256, 40).tolist()
_SIZES = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "max_position_embeddings": 128}
_GPT_SIZES = {"n_embd": 64, "n_layer": 2, "n_head": 4, "n_positions": 128}
_CONFIGS = {
    "llama": _SIZES | {"intermediate_size": 128, "rms_norm_eps": 1e-6},
    "gpt2": _GPT_SIZES,
    "gpt_bigcode": _GPT_SIZES,
    "gptj": _GPT_SIZES | {"rotary_dim": 8},
    "gpt_neox": _SIZES | {"intermediate_size": 128, "hidden_act": "gelu_new"},
    "mpt": {"d_model": 64, "n_layers": 2, "n_heads": 4, "max_seq_len": 128},
    "rwkv": {"hidden_size": 64, "num_hidden_layers": 2, "rescale_every": 0},
}


def random_model(model_type, **changes):
    ends = {"bos_token_id": 0, "eos_token_id": 0, "pad_token_id": None, "vocab_size": VOCABULARY_SIZE}
    config = AutoConfig.for_model(model_type, **ends | _CONFIGS.get(model_type, _SIZES) | changes)
    model = AutoModelForCausalLM.from_config(config).eval()
    torch.manual_seed(0)
    with torch.no_grad():
        # Norms start at one and biases at zero, which would hide a mix-up between them.
        for name, parameter in model.named_parameters():
            parameter.normal_(float(parameter.ndim == 1 and name.endswith("weight")), 1.0 if "time_" in name else 0.15)
            if "time_mix" in name:
                parameter.sigmoid_()
    for module in model.modules():
        if isinstance(module, torch.nn.GELU):
            module.approximate = "tanh"  # as in ggml
    return model


def logits_of(model, tokens=TOKENS):
    with torch.no_grad():
        return model(torch.tensor([tokens]), use_cache=False).logits[0].numpy()


def error_of(path, model):
    expected = logits_of(model)
    return np.linalg.norm(probe.logits(path, TOKENS) - expected) / np.linalg.norm(expected)


def round_weights(model, type_name, generation, turned=""):
    """So that only the rounding of activations is left between the two. `turned` names those stored transposed."""
    for name, parameter in model.named_parameters():
        if parameter.ndim == 2:
            values = parameter.data.T if turned and turned in name else parameter.data
            values.copy_(torch.tensor(encode(values.contiguous().numpy(), type_name, generation)[1]))


def _arrays(model, **renames):
    arrays = {}
    for name, values in model.state_dict().items():
        for old, new in renames.items():
            name = name.replace(old, new)  # noqa: PLW2901
        arrays[name] = values.numpy()
    return arrays


def as_llama(model, container="ggjt3"):
    config = model.config
    renames = {"model.": "", "embed_tokens": "tok_embeddings", "lm_head": "output", "self_attn": "attention"}
    renames |= {"input_layernorm": "attention_norm", "post_attention_layernorm": "ffn_norm", "mlp": "feed_forward"}
    renames |= {"gate_proj": "w1", "down_proj": "w2", "up_proj": "w3"} | {f"{x}_proj": f"w{x}" for x in "qkvo"}
    tensors = _arrays(model, **renames)
    for name, values in tensors.items():
        if name.endswith(("wq.weight", "wk.weight")):
            halves = values.reshape(-1, 2, config.hidden_size // config.num_attention_heads // 2, config.hidden_size)
            tensors[name] = halves.swapaxes(1, 2).reshape(values.shape)
    return old_llama(tensors, container, config.num_attention_heads)


def as_gpt2(model, quantization_version=0, oldest=False, tokens=BYTE_PAIR_TOKENS):
    config, tensors = model.config, {}
    is_starcoder = config.model_type == "gpt_bigcode"
    for name, values in _arrays(model, **{"transformer.": "", "h.": "h"}).items():
        stored = values
        if is_starcoder and "c_attn" in name:
            queries, key, value = np.split(values, [config.n_embd, config.n_embd + config.n_embd // config.n_head])
            stored = np.concatenate([queries, *[key] * config.n_head, *[value] * config.n_head])
        elif not is_starcoder and (".mlp.c_proj" if oldest else ".c_") in name:
            stored = values.T
        part, _, end = name.rpartition(".")
        ending = (
            "" if "." not in part and part != "ln_f" else "/b" if end == "bias" else "/g" if "ln_" in part else "/w"
        )
        tensors[f"model/{part.replace('.', '/')}{ending}"] = stored
    if config.tie_word_embeddings:
        del tensors["model/lm_head"]
    sizes = [config.vocab_size, config.n_positions, config.n_embd, config.n_head, config.n_layer]
    return OldModel(b"lmgg", [*sizes, 1000 * quantization_version, config.vocab_size], tokens, tensors)


def as_gptj(model, quantization_version=0, oldest=False):
    config = model.config
    turns = re.compile(r"_proj|fc_in")
    tensors = {name: values.T if oldest and turns.search(name) else values for name, values in _arrays(model).items()}
    sizes = [config.vocab_size, config.n_positions, config.n_embd, config.n_head, config.n_layer, config.rotary_dim]
    return OldModel(b"lmgg", [*sizes, 1000 * quantization_version, config.vocab_size], BYTE_PAIR_TOKENS, tensors)


def as_neox(model, quantization_version=0, oldest=False, tokens=BYTE_PAIR_TOKENS):
    config = model.config
    width, heads = config.hidden_size, config.num_attention_heads
    rotary = int(width // heads * config.rope_parameters["partial_rotary_factor"])
    sizes = [config.vocab_size, config.max_position_embeddings, width, heads, config.num_hidden_layers, rotary]
    residual = [] if oldest else [int(config.use_parallel_residual)]
    tensors = _arrays(model, lm_head="embed_out")
    return OldModel(b"lmgg", [*sizes, *residual, 1000 * quantization_version], tokens, tensors)


def as_mpt(model, quantization_version=0, tokens=BYTE_PAIR_TOKENS):
    config, tensors = model.config, _arrays(model)
    del tensors["lm_head.weight"]
    sizes = [config.d_model, config.max_seq_len, config.n_heads, config.n_layers, config.vocab_size]
    attention = [float(config.attn_config.alibi_bias_max), float(config.attn_config.clip_qkv or 0)]
    encoded_twice = [token.decode("latin-1").encode() for token in tokens]
    return OldModel(b"lmgg", [*sizes, *attention, 1000 * quantization_version], encoded_twice, tensors)


def as_rwkv(model, version=101):
    renames = {"rwkv.": "", "embeddings": "emb", "pre_ln": "ln0", "attention": "att", "feed_forward": "ffn"}
    renames |= {f"time_mix_{part}": f"time_mix_{part[0]}" for part in ("key", "value", "receptance")}
    tensors = {
        name: -np.exp(values) if "time_decay" in name else values.squeeze()
        for name, values in _arrays(model, **renames).items()
    }
    config = model.config
    words = [version, config.vocab_size, config.hidden_size, config.num_hidden_layers, 0]
    return OldModel(b"fmgg", words, [], tensors, type_ids=RWKV_TYPE_IDS)
