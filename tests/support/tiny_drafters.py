"""Tiny random models with trained drafters, built so that the drafter is often right and sometimes wrong.

A model's next word follows mostly from its last, through the embedding alone, and its layers change that now and then.
A drafter has the same embedding and output, and passes the first to the second.
"""

from pathlib import Path

import numpy as np

from tests.support.tiny_models import WIDTH, Builder, add_attention, add_feed_forward, add_heads

HEAD = 32
LAYERS = 3
_SEED = 7


class _Quiet(Builder):
    """Each layer adds only a little to what it is given."""

    def __init__(self, path, architecture, layers, loudness=0.12):
        self.path, self.loudness = path, loudness
        super().__init__(path, architecture, _SEED, layers=layers)
        add_heads(self)

    def matrix(self, name, *shape, gain=1.0):
        is_a_layers_output = name.endswith(("attn_output", "ffn_down", "ssm_out"))
        super().matrix(name, *shape, gain=self.loudness if is_a_layers_output else gain)

    def finish(self) -> Path:
        self.write()
        return self.path


def _add_qwen_block(model, block, is_linear):
    for part in ("attn_norm", "post_attention_norm"):
        model.norm(f"{block}.{part}")
    shapes = {"ffn_gate": (2 * WIDTH, WIDTH), "ffn_up": (2 * WIDTH, WIDTH), "ffn_down": (WIDTH, 2 * WIDTH)}
    if is_linear:
        shapes |= {"attn_qkv": (3 * WIDTH, WIDTH), "attn_gate": (WIDTH, WIDTH), "ssm_conv1d": (3 * WIDTH, 4)}
        shapes |= {"ssm_beta": (2, WIDTH), "ssm_alpha": (2, WIDTH), "ssm_out": (WIDTH, WIDTH)}
        model.add(f"{block}.ssm_dt.bias", np.full(2, -2.0))
        model.add(f"{block}.ssm_a", np.full(2, -0.5))
        model.norm(f"{block}.ssm_norm", HEAD, gain=3.0)
    else:
        shapes |= {"attn_q": (2 * WIDTH, WIDTH), "attn_k": (HEAD, WIDTH), "attn_v": (HEAD, WIDTH)}
        shapes |= {"attn_output": (WIDTH, WIDTH)}
        model.norm(f"{block}.attn_q_norm", HEAD, gain=2.0)
        model.norm(f"{block}.attn_k_norm", HEAD)
    for part, shape in shapes.items():
        model.matrix(f"{block}.{part}", *shape)


def qwen_with_prediction_layer(path: Path, *, trunk: bool = True, layer: bool = True) -> Path:
    """Qwen 3.5: a linear layer, an attention layer, and one for multi-token prediction. A file may hold either part."""
    model = _Quiet(path, "qwen35", layers=3)
    writer = model.writer
    writer.add_uint32("qwen35.nextn_predict_layers", 1)
    writer.add_uint32("qwen35.full_attention_interval", 2)
    writer.add_rope_dimension_sections([6, 5, 5, 0])
    writer.add_ssm_conv_kernel(4)
    writer.add_ssm_inner_size(WIDTH)
    writer.add_ssm_state_size(HEAD)
    writer.add_ssm_time_step_rank(2)
    writer.add_ssm_group_count(2)
    if trunk:
        _add_qwen_block(model, "blk.0", is_linear=True)
        _add_qwen_block(model, "blk.1", is_linear=False)
    if layer:
        _add_qwen_block(model, "blk.2", is_linear=False)
        model.add("blk.2.nextn.eh_proj.weight", np.eye(WIDTH, 2 * WIDTH))
        model.norm("blk.2.nextn.enorm")
        model.norm("blk.2.nextn.hnorm")
    return model.finish()


def plain_model(path: Path, layers: int = LAYERS) -> Path:
    """One with fewer layers is a draft model for one with more."""
    model = _Quiet(path, "llama", layers)
    for index in range(layers):
        add_attention(model, f"blk.{index}")
        add_feed_forward(model, f"blk.{index}")
    return model.finish()


def eagle3_drafter(path: Path, target_layers=(0, 1, 2), target_width: int = WIDTH) -> Path:
    """Its embedding can reach the output only through attention, which it therefore pays to the last token alone."""
    model = _Quiet(path, "eagle3", layers=1, loudness=0.0)
    writer = model.writer
    writer.add_array("eagle3.target_layers", list(target_layers))
    writer.add_uint32("eagle3.target_hidden_size", target_width)
    writer.add_key_length(WIDTH)
    writer.add_value_length(WIDTH)
    writer.add_rope_dimension_count(WIDTH)
    model.matrix("fc", WIDTH, 3 * target_width, gain=0.1)
    model.norm("blk.0.attn_norm_2")
    model.norm("blk.0.attn_norm")
    embedding = np.eye(WIDTH, 2 * WIDTH)
    model.add("blk.0.attn_q.weight", 4 * np.vstack([embedding, embedding]))
    model.add("blk.0.attn_k.weight", embedding)
    model.add("blk.0.attn_v.weight", embedding)
    model.add("blk.0.attn_output.weight", embedding)
    add_feed_forward(model, "blk.0")
    return model.finish()


def dflash_drafter(path: Path) -> Path:
    """It fills its block with one word, and so is nearly always wrong."""
    model = _Quiet(path, "dflash", layers=1)
    model.writer.add_array("dflash.target_layers", [0, 2])
    model.writer.add_uint32("dflash.block_size", 4)
    model.writer.add_mask_token_id(3)
    model.matrix("fc", WIDTH, 2 * WIDTH)
    model.norm("enc.output_norm")
    add_attention(model, "blk.0")
    model.norm("blk.0.attn_q_norm", HEAD)
    model.norm("blk.0.attn_k_norm", HEAD)
    add_feed_forward(model, "blk.0")
    return model.finish()
