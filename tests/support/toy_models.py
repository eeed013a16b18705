"""Random models with a vocabulary of single bytes. They are written and loaded in milliseconds, and write nonsense."""

import gguf
import numpy as np

LAYERS = 4
EXPERTS = 4
WIDTH = 64
_FEED_FORWARD = 128
_TOKENS = 288


def toy_model(path, architecture="llama", *, experts=False, quantized=True, metadata=None, edit=None, **writing):
    """Of Llama, Gemma 4, GPT-2 or RWKV 7. Any other architecture gets Llama's tensors. Returns the first part.

    `metadata` is by key, where a leading dot stands for the architecture. `edit` may change the tensors, by name.
    """
    writer = gguf.GGUFWriter(path, architecture, **writing)
    settings, shapes = {"gemma4": _gemma4, "gpt2": _gpt2, "rwkv7": _rwkv7}.get(architecture, _llama)()
    if experts:
        settings |= {".expert_count": EXPERTS, ".expert_used_count": 2}
        shapes = _with_experts(shapes)
    sizes = {".embedding_length": WIDTH, ".feed_forward_length": _FEED_FORWARD, ".block_count": LAYERS}
    for key, value in ({".context_length": 512} | sizes | settings | (metadata or {})).items():
        _add_entry(writer, architecture + key if key.startswith(".") else key, value)
    _add_vocabulary(writer)

    random = np.random.default_rng(0)
    shapes |= {"token_embd.weight": (_TOKENS, WIDTH), "output.weight": (_TOKENS, WIDTH), "output_norm.weight": (WIDTH,)}
    tensors = {name: _values(random, name, shape) for name, shape in shapes.items()}
    if edit:
        edit(tensors)
    for name, values in tensors.items():
        if quantized and values.ndim > 1 and "gate_inp" not in name and "lerp" not in name:
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        else:
            writer.add_tensor(name, values)
    first = writer.format_shard_names(path)[0]
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return first


def _add_entry(writer, key, value):
    add = {bool: writer.add_bool, int: writer.add_uint32, float: writer.add_float32, str: writer.add_string}
    add.get(type(value), writer.add_array)(key, value)


def _add_vocabulary(writer):
    is_rwkv = writer.arch == "rwkv7"
    writer.add_tokenizer_model("rwkv" if is_rwkv else "llama")
    tokens = ["<s>"] if is_rwkv else ["<unk>", "<s>", "</s>"]
    types = [gguf.TokenType.CONTROL] * len(tokens) + [gguf.TokenType.NORMAL if is_rwkv else gguf.TokenType.BYTE] * 256
    tokens += [f"\\x{byte:02x}" if is_rwkv else f"<0x{byte:02X}>" for byte in range(256)]
    writer.add_token_types(types + [gguf.TokenType.NORMAL] * (_TOKENS - len(tokens)))
    writer.add_token_list(tokens + [f"word{index}" for index in range(_TOKENS - len(tokens))])


def _values(random, name, shape):
    values = random.standard_normal(shape, np.float32)
    if len(shape) == 1:
        return 0.1 * values + name.endswith("weight")
    return values * np.float32(1 if "embd" in name else 1.5 / np.sqrt(shape[-1]))


def _in_each_layer(shapes):
    return {f"blk.{layer}.{name}": shape for layer in range(LAYERS) for name, shape in shapes.items()}


def _weights(names, *shape):
    return {f"{name}.weight": shape for name in names.split()}


def _biases(names, size=WIDTH):
    return {f"{name}.bias": (size,) for name in names.split()}


def _llama():
    layer = _weights("attn_norm ffn_norm", WIDTH) | _weights("attn_q attn_k attn_v attn_output", WIDTH, WIDTH)
    layer |= _weights("ffn_gate ffn_up", _FEED_FORWARD, WIDTH) | _weights("ffn_down", WIDTH, _FEED_FORWARD)
    return {".attention.head_count": 2, ".attention.layer_norm_rms_epsilon": 1e-5}, _in_each_layer(layer)


def _with_experts(shapes):
    dense = [name for name in shapes if name.endswith(("ffn_gate.weight", "ffn_up.weight", "ffn_down.weight"))]
    stacked = {name.replace(".weight", "_exps.weight"): (EXPERTS, *shapes.pop(name)) for name in dense}
    return shapes | stacked | _in_each_layer(_weights("ffn_gate_inp", EXPERTS, WIDTH))


def _gemma4():
    """With the table of embeddings for each layer, which can be read on demand."""
    settings, shapes = _llama()
    settings |= {f".attention.{part}_length{kind}": WIDTH // 2 for part in ("key", "value") for kind in ("", "_swa")}
    settings |= {".attention.sliding_window": 32, ".attention.sliding_window_pattern": [True, False] * (LAYERS // 2)}
    layer = _weights("attn_q_norm attn_k_norm", WIDTH // 2) | _weights("inp_gate proj", WIDTH, WIDTH)
    layer |= _weights("post_attention_norm post_ffw_norm post_norm", WIDTH)
    shapes |= _weights("per_layer_token_embd", _TOKENS, LAYERS * WIDTH) | _weights("rope_freqs", WIDTH // 4)
    shapes |= _weights("per_layer_model_proj", LAYERS * WIDTH, WIDTH) | _weights("per_layer_proj_norm", WIDTH)
    return settings | {".embedding_length_per_layer_input": WIDTH}, shapes | _in_each_layer(layer)


def _gpt2():
    layer = _weights("attn_norm ffn_norm", WIDTH) | _biases("attn_norm ffn_norm attn_output ffn_down")
    layer |= _weights("attn_qkv", 3 * WIDTH, WIDTH) | _biases("attn_qkv", 3 * WIDTH)
    layer |= _weights("ffn_up", _FEED_FORWARD, WIDTH) | _biases("ffn_up", _FEED_FORWARD)
    layer |= _weights("attn_output", WIDTH, WIDTH) | _weights("ffn_down", WIDTH, _FEED_FORWARD)
    settings = {".attention.head_count": 2, ".attention.layer_norm_epsilon": 1e-5}
    return settings, _in_each_layer(layer) | _weights("position_embd", 512, WIDTH) | _biases("output_norm")


def _rwkv7():
    def mixes(names):
        return " ".join(f"time_mix_{name}" for name in names.split())

    layer = _weights(f"attn_norm attn_norm_2 channel_mix_lerp_k {mixes('w0 a0 v0 k_k k_a r_k ln')}", WIDTH)
    layer |= _biases("attn_norm attn_norm_2 time_mix_ln") | _weights("time_mix_lerp_fused", 6, 1, 1, WIDTH)
    layer |= _weights(mixes("w1 w2 a1 a2 v1 v2 g1 g2 key value receptance output"), WIDTH, WIDTH)
    layer |= _weights("channel_mix_key", _FEED_FORWARD, WIDTH) | _weights("channel_mix_value", WIDTH, _FEED_FORWARD)
    settings = {f".attention.{name}_lora_rank": WIDTH for name in ("decay", "iclr", "value_residual_mix", "gate")}
    settings |= {".wkv.head_size": WIDTH, ".token_shift_count": 2, ".attention.head_count": 0}
    outside = _weights("token_embd_norm", WIDTH) | _biases("token_embd_norm output_norm")
    return settings | {".attention.layer_norm_epsilon": 1e-5}, _in_each_layer(layer) | outside
