"""Tiny random models that see or hear, each beside its projector, for the ways in which llama.cpp reads media."""

import functools
from pathlib import Path

import gguf
import numpy as np

from tests.support import tiny_models as text

# M-RoPE, the same with a recurrent layer, images that attend both ways under a sliding window, and audio.
KINDS = ("qwen2vl", "qwen35", "gemma3", "ultravox")

_WIDTH, _PATCH = 32, 8
_MEL_BINS, _AUDIO_POSITIONS, _STACK = 80, 1500, 8
# llama.cpp's count of rows depends on the width, and is the same at this one as at Whisper large's 1,280.
_AUDIO_WIDTH = 40


def tiny_media_model(kind: str, folder: Path) -> tuple[Path, Path]:
    """The model and its projector."""
    architecture, add_layers, add_projector = _RECIPES[kind]
    model = folder / f"tiny-{kind}.gguf"
    builder = text.Builder(model, architecture, seed=1, quantized=False)
    add_layers(builder)
    builder.write()
    return model, _projector(folder / f"mmproj-tiny-{kind}.gguf", add_projector, text.WIDTH)


def projector_of_width(path: Path, width: int) -> Path:
    return _projector(path, _gemma3_projector, width)


def ultravox_of_inner_width(path: Path, inner: int) -> Path:
    return _projector(path, functools.partial(_ultravox_projector, inner=inner), text.WIDTH)


def _projector(path, add_parts, width):
    projector = _Projector(path)
    add_parts(projector, width)
    projector.write()
    return path


class _Projector(text.Builder):
    def __init__(self, path):
        self.quantized = False
        self.writer = gguf.GGUFWriter(path, "clip")
        self.writer.add_type(gguf.GGUFType.MMPROJ)
        self.random = np.random.default_rng(2)

    def bias(self, name, *shape):
        self.add(f"{name}.bias", np.zeros(shape))

    def kernel(self, name, *shape, dtype=np.float32):
        values = self.random.standard_normal(shape) / np.sqrt(np.prod(shape[1:]))
        self.writer.add_tensor(name, values.astype(dtype))

    def encoder(self, modality, projector_type, width, inner=_WIDTH):
        """One layer, under the keys and names of "vision" or "audio"."""
        self.writer.add_string("clip.projector_type", projector_type)
        self.writer.add_bool(f"clip.has_{modality}_encoder", True)
        self.writer.add_float32(f"clip.{modality}.attention.layer_norm_epsilon", 1e-6)
        sizes = {"embedding_length": inner, "feed_forward_length": 2 * inner, "projection_dim": width}
        for key, value in (sizes | {"block_count": 1, "attention.head_count": 1}).items():
            self.writer.add_uint32(f"clip.{modality}.{key}", value)
        block = f"{modality[0]}.blk.0"
        for name in (f"{block}.ln1", f"{block}.ln2", f"{modality[0]}.post_ln"):
            self.norm(name, inner)
            self.bias(name, inner)
        for name in ("attn_q", "attn_k", "attn_v", "attn_out"):
            self.matrix(f"{block}.{name}", inner, inner)
            if (modality, name) != ("audio", "attn_k"):
                self.bias(f"{block}.{name}", inner)
        self.matrix(f"{block}.ffn_up", 2 * inner, inner)
        self.matrix(f"{block}.ffn_down", inner, 2 * inner)

    def vision(self, projector_type, width, image_size):
        self.encoder("vision", projector_type, width)
        self.writer.add_vision_image_size(image_size)
        self.writer.add_vision_patch_size(_PATCH)
        self.writer.add_vision_image_mean([0.5] * 3)
        self.writer.add_vision_image_std([0.5] * 3)
        self.kernel("v.patch_embd.weight", _WIDTH, 3, _PATCH, _PATCH)


def _qwen_projector(projector, width):
    """One token for each 16 by 16 pixels."""
    projector.vision("qwen2vl_merger", width, image_size=64)
    projector.kernel("v.patch_embd.weight.1", _WIDTH, 3, _PATCH, _PATCH)
    for name, rows in (("mm.0", 4 * _WIDTH), ("mm.2", width)):
        projector.matrix(name, rows, 4 * _WIDTH, gain=1.5)
        projector.bias(name, rows)


def _gemma3_projector(projector, width):
    """25 tokens for any image."""
    projector.vision("gemma3", width, image_size=10 * _PATCH)
    projector.writer.add_vision_projector_scale_factor(2)
    projector.matrix("v.position_embd", 100, _WIDTH)
    projector.norm("mm.soft_emb_norm", _WIDTH)
    projector.matrix("mm.input_projection", _WIDTH, width)


def _ultravox_projector(projector, width, inner=_AUDIO_WIDTH):
    projector.encoder("audio", "ultravox", width, inner)
    projector.writer.add_audio_num_mel_bins(_MEL_BINS)
    projector.writer.add_audio_stack_factor(_STACK)
    for number, inputs in ((1, _MEL_BINS), (2, inner)):
        projector.kernel(f"a.conv1d.{number}.weight", inner, inputs, 3, dtype=np.float16)
        projector.bias(f"a.conv1d.{number}", inner, 1)
    projector.matrix("a.position_embd", _AUDIO_POSITIONS, inner)
    projector.norm("mm.a.norm_pre", _STACK * inner)
    projector.matrix("mm.a.mlp.1", 2 * inner, _STACK * inner)
    projector.norm("mm.a.norm_mid", inner)
    projector.matrix("mm.a.mlp.2", width, inner)


def _dense(model):
    text.add_heads(model)
    for block in ("blk.0", "blk.1"):
        text.add_attention(model, block)
        text.add_feed_forward(model, block)


def _qwen2vl(model):
    model.writer.add_rope_dimension_sections([4, 6, 6, 0])
    _dense(model)


def _qwen35(model):
    """A gated delta layer, then gated attention."""
    heads, size, width = 2, 32, text.WIDTH
    text.add_heads(model)
    model.writer.add_rope_dimension_sections([6, 5, 5, 0])
    model.writer.add_full_attention_interval(2)
    model.writer.add_ssm_conv_kernel(4)
    model.writer.add_ssm_inner_size(heads * size)
    model.writer.add_ssm_state_size(size)
    model.writer.add_ssm_time_step_rank(heads)
    model.writer.add_ssm_group_count(heads)
    model.matrix("blk.0.ssm_conv1d", 3 * heads * size, 4)
    model.add("blk.0.ssm_dt.bias", np.full(heads, -2.0))
    model.add("blk.0.ssm_a", np.full(heads, -0.1))
    rows = {"attn_qkv": 3 * heads * size, "attn_gate": heads * size, "ssm_beta": heads, "ssm_alpha": heads}
    for name, count in (rows | {"ssm_out": width}).items():
        model.matrix(f"blk.0.{name}", count, width)
    for name, count in {"attn_q": 2 * width, "attn_k": size, "attn_v": size, "attn_output": width}.items():
        model.matrix(f"blk.1.{name}", count, width, gain=2.0)
    for name in ("blk.0.ssm_norm", "blk.1.attn_q_norm", "blk.1.attn_k_norm"):
        model.norm(name, size, gain=1.4)
    for block in ("blk.0", "blk.1"):
        model.norm(f"{block}.attn_norm")
        model.norm(f"{block}.post_attention_norm")
        model.matrix(f"{block}.ffn_gate", text._FEED_FORWARD, width)
        model.matrix(f"{block}.ffn_up", text._FEED_FORWARD, width)
        model.matrix(f"{block}.ffn_down", width, text._FEED_FORWARD)


_RECIPES = {
    "qwen2vl": ("qwen2vl", _qwen2vl, _qwen_projector),
    "qwen35": ("qwen35", _qwen35, _qwen_projector),
    "gemma3": ("gemma3", text._window, _gemma3_projector),
    "ultravox": ("llama", _dense, _ultravox_projector),
}
