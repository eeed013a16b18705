"""Tiny random models, one for each kind of memory, with SmolLM2's vocabulary and chat template.

They are built so that greedy text shows whether a cache is intact:
- the layers outweigh the embedding, so the next token depends on earlier tokens and not only on the last;
- only a few plain words can win, so margins are wide, a reply never ends by itself, and its text tokenizes back to
  the same ids.
"""

import re
from functools import cache
from pathlib import Path

import gguf
import numpy as np

from otherarch._checkpoint import read_settings
from tests.support.real_models import small_model_folder

KINDS = ("window", "recurrent", "hybrid", "experts")
TRAINED_CONTEXT = 4096
WINDOW = 32

WIDTH = 64
_HEADS, _KV_HEADS, _HEAD_SIZE = 2, 1, 32
_FEED_FORWARD = 128
_EXPERTS, _EXPERTS_USED = 4, 2
_INNER, _STATE, _STEP_RANK, _KERNEL = 2 * WIDTH, 16, 4, 4
_LIKELY_WORDS = 48
_LOGIT_SPREAD = 6.0


def tiny_model(kind: str, folder: Path, *, quantized: bool = False, special_tokens=(), **named_templates: str) -> Path:
    """Write the model of one of KINDS into `folder`. The same kind always gives the same bytes."""
    architecture, add_layers = _RECIPES[kind]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"tiny-{kind}.gguf"
    builder = Builder(path, architecture, seed=KINDS.index(kind), quantized=quantized)
    add_layers(builder)
    for name, token in dict(special_tokens).items():
        builder.writer.add_uint32(f"tokenizer.ggml.{name}_token_id", token)
    for name, source in named_templates.items():
        builder.writer.add_string(f"tokenizer.chat_template.{name}", source)
    builder.write()
    return path


@cache
def _vocabulary():
    # What small_model() holds, read from its source: parsing it back out of the GGUF takes seconds.
    return read_settings(small_model_folder()).vocabulary


class Builder:
    def __init__(self, path, architecture, seed, quantized=False, layers=2):
        self.quantized = quantized
        self.writer = gguf.GGUFWriter(path, architecture)
        self.random = np.random.default_rng(seed)
        self.writer.add_name(path.stem)
        self.writer.add_file_type(gguf.LlamaFileType.ALL_F32)
        self.writer.add_context_length(TRAINED_CONTEXT)
        self.writer.add_embedding_length(WIDTH)
        self.writer.add_feed_forward_length(_FEED_FORWARD)
        self.writer.add_block_count(layers)
        self.writer.add_layer_norm_rms_eps(1e-5)
        _vocabulary().add_to(self.writer)
        self._add_embedding_and_output()

    def add(self, name, values):
        values = np.asarray(values, np.float32)
        if self.quantized and values.ndim > 1 and values.shape[-1] % 32 == 0 and "gate_inp" not in name:
            kind = gguf.GGMLQuantizationType.Q8_0
            self.writer.add_tensor(name, gguf.quantize(values, kind), raw_dtype=kind)
        else:
            self.writer.add_tensor(name, values)

    def matrix(self, name, *shape, gain=1.0):
        """Turns inputs of spread 1 into outputs of spread `gain`."""
        self.add(f"{name}.weight", self.random.standard_normal(shape, np.float32) * gain / np.sqrt(shape[-1]))

    def norm(self, name, size=WIDTH, gain=1.0):
        self.add(f"{name}.weight", np.full(size, gain))

    def write(self):
        self.writer.write_header_to_file()
        self.writer.write_kv_data_to_file()
        self.writer.write_tensors_to_file()
        self.writer.close()

    def _add_embedding_and_output(self):
        tokens = _vocabulary().tokens
        # Values of spread 1; Gemma itself multiplies them by the root of the width.
        self.matrix("token_embd", len(tokens), WIDTH, gain=1.0 if self.writer.arch == "gemma3" else np.sqrt(WIDTH))
        self.norm("output_norm")
        words = [token for token, text in enumerate(tokens) if re.fullmatch("Ġ[a-z]{5,}", text)][:_LIKELY_WORDS]
        output = self.random.standard_normal((len(tokens), WIDTH), np.float32) * 0.01
        # Orthogonal rows: no two words are near neighbours.
        output[words] = np.linalg.qr(self.random.standard_normal((WIDTH, _LIKELY_WORDS)))[0].T * _LOGIT_SPREAD
        self.add("output.weight", output)


def add_heads(model, kv_heads=_KV_HEADS):
    model.writer.add_head_count(_HEADS)
    model.writer.add_head_count_kv(kv_heads)


def add_attention(model, block):
    model.norm(f"{block}.attn_norm")
    # Sharp enough to single out tokens; an even average over a long prompt would hide a change in it.
    model.matrix(f"{block}.attn_q", WIDTH, WIDTH, gain=2.0)
    model.matrix(f"{block}.attn_k", _KV_HEADS * _HEAD_SIZE, WIDTH)
    model.matrix(f"{block}.attn_v", _KV_HEADS * _HEAD_SIZE, WIDTH)
    model.matrix(f"{block}.attn_output", WIDTH, WIDTH, gain=2.0)


def add_feed_forward(model, block, experts=()):
    suffix = "_exps" if experts else ""
    model.norm(f"{block}.ffn_norm")
    model.matrix(f"{block}.ffn_gate{suffix}", *experts, _FEED_FORWARD, WIDTH)
    model.matrix(f"{block}.ffn_up{suffix}", *experts, _FEED_FORWARD, WIDTH)
    model.matrix(f"{block}.ffn_down{suffix}", *experts, WIDTH, _FEED_FORWARD)


def _add_state_sizes(model):
    model.writer.add_ssm_conv_kernel(_KERNEL)
    model.writer.add_ssm_inner_size(_INNER)
    model.writer.add_ssm_state_size(_STATE)
    model.writer.add_ssm_time_step_rank(_STEP_RANK)


def _add_mamba(model, block):
    model.norm(f"{block}.attn_norm")
    model.matrix(f"{block}.ssm_in", 2 * _INNER, WIDTH)
    model.matrix(f"{block}.ssm_conv1d", _INNER, _KERNEL)
    model.add(f"{block}.ssm_conv1d.bias", np.full(_INNER, -0.25))  # centres the input, so the state does not drift
    model.matrix(f"{block}.ssm_x", _STEP_RANK + 2 * _STATE, _INNER, gain=2.0)
    model.matrix(f"{block}.ssm_dt", _INNER, _STEP_RANK, gain=0.5)
    model.add(f"{block}.ssm_dt.bias", np.full(_INNER, -2.0))
    # With steps near 0.13, the state's parts remember from about 8 to about 250 tokens.
    model.add(f"{block}.ssm_a", -np.tile(np.geomspace(0.03, 1.0, _STATE), (_INNER, 1)))
    model.add(f"{block}.ssm_d", np.ones(_INNER))
    model.matrix(f"{block}.ssm_out", WIDTH, _INNER, gain=2.0)


def _window(model):
    """Gemma 3: a sliding layer, then one that sees everything."""
    add_heads(model)
    model.writer.add_sliding_window(WINDOW)
    model.writer.add_sliding_window_pattern(2)
    for block in ("blk.0", "blk.1"):
        add_attention(model, block)
        model.norm(f"{block}.attn_q_norm", _HEAD_SIZE, gain=2.0)
        model.norm(f"{block}.attn_k_norm", _HEAD_SIZE)
        model.norm(f"{block}.post_attention_norm")
        add_feed_forward(model, block)
        model.norm(f"{block}.post_ffw_norm", gain=0.5)


def _recurrent(model):
    model.writer.add_head_count(0)
    _add_state_sizes(model)
    _add_mamba(model, "blk.0")
    _add_mamba(model, "blk.1")


def _hybrid(model):
    """Jamba: a Mamba layer, then an attention layer."""
    add_heads(model, kv_heads=[0, _KV_HEADS])
    _add_state_sizes(model)
    _add_mamba(model, "blk.0")
    for part, size in (("dt", _STEP_RANK), ("b", _STATE), ("c", _STATE)):
        model.norm(f"blk.0.ssm_{part}_norm", size)
    add_feed_forward(model, "blk.0")
    add_attention(model, "blk.1")
    add_feed_forward(model, "blk.1")


def _experts(model):
    """Mixtral, which GGUF files under Llama."""
    add_heads(model)
    model.writer.add_expert_count(_EXPERTS)
    model.writer.add_expert_used_count(_EXPERTS_USED)
    for block in ("blk.0", "blk.1"):
        add_attention(model, block)
        # A decided router: where rounding swaps the second expert for the third, both weigh little.
        model.matrix(f"{block}.ffn_gate_inp", _EXPERTS, WIDTH, gain=4.0)
        add_feed_forward(model, block, experts=(_EXPERTS,))


_RECIPES = {
    "window": ("gemma3", _window),
    "recurrent": ("mamba", _recurrent),
    "hybrid": ("jamba", _hybrid),
    "experts": ("llama", _experts),
}
