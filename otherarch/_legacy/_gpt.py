"""GPT-2 with StarCoder, GPT-J, GPT-NeoX and MPT in ggml's first format."""

from collections.abc import Mapping

import numpy as np

from otherarch._errors import GET_IT_AGAIN, ConversionError
from otherarch._legacy._container import OldFile
from otherarch._legacy._records import Rows
from otherarch._legacy._sizes import Sizes
from otherarch._legacy._vocabulary import byte_pair_vocabulary
from otherarch._model import Model, Tensor


class _Builder:
    """Moves tensors from an old file into a model, a weight with its bias."""

    def __init__(self, old: OldFile) -> None:
        self.old, self.stock = old, old.stock()
        self.tensors: list[Tensor] = []

    def add(
        self,
        stored: str,
        name: str,
        *shape: int,
        bias: bool = True,
        transposed: bool = False,
        order: list[int] | None = None,
    ) -> None:
        weight_name, bias_name = f"{stored}.weight", f"{stored}.bias"
        if self.old.family == "GPT-2":
            weight_name, bias_name = f"{stored}/{'g' if len(shape) == 1 else 'w'}" if bias else stored, f"{stored}/b"
        take = self.stock.take
        parts = {"weight": take(weight_name, *shape[::-1]).transposed() if transposed else take(weight_name, *shape)}
        if bias:
            parts["bias"] = take(bias_name, shape[0])
        self.tensors += [(rows.picked(order) if order else rows).named(f"{name}.{end}") for end, rows in parts.items()]

    def model(self, architecture: str, inner: int, settings: Mapping[str, int | float | bool]) -> Model:
        self.stock.check_all_taken(".masked_bias", "attn.bias", "attention.bias", ".inv_freq")
        sizes = Sizes(self.old, inner, {"attention.layer_norm_epsilon": 1e-5, **settings})
        return Model(architecture, [sizes, byte_pair_vocabulary(self.old)], self.tensors)


def read_gpt2(old: OldFile) -> Model:
    header, builder = old.header, _Builder(old)
    width, head_size = header.width, header.width // header.heads
    inner = builder.stock.shape_of("model/h0/mlp/c_fc/b")[0]
    # The oldest files hold most matrices as TensorFlow did.
    turned = builder.stock.shape_of("model/h0/attn/c_attn/w") == (width, 3 * width)
    one_head = not turned and _has_one_key_head(old)
    order = [*range(width + head_size), *range(2 * width, 2 * width + head_size)] if one_head else None

    builder.add("model/wte", "token_embd", header.vocabulary, width, bias=False)
    builder.add("model/wpe", "position_embd", header.context, width, bias=False)
    for layer in range(header.layers):
        stored, block = f"model/h{layer}", f"blk.{layer}"
        builder.add(f"{stored}/ln_1", f"{block}.attn_norm", width)
        builder.add(f"{stored}/attn/c_attn", f"{block}.attn_qkv", 3 * width, width, transposed=turned, order=order)
        builder.add(f"{stored}/attn/c_proj", f"{block}.attn_output", width, width, transposed=turned)
        builder.add(f"{stored}/ln_2", f"{block}.ffn_norm", width)
        builder.add(f"{stored}/mlp/c_fc", f"{block}.ffn_up", inner, width, transposed=turned)
        builder.add(f"{stored}/mlp/c_proj", f"{block}.ffn_down", width, inner)
    builder.add("model/ln_f", "output_norm", width)
    if "model/lm_head" in builder.stock:
        builder.add("model/lm_head", "output", header.vocabulary, width, bias=False)
    return builder.model("gpt2", inner, {"attention.head_count_kv": 1 if one_head else header.heads})


def _has_one_key_head(old: OldFile) -> bool:
    """StarCoder's was copied for every query head. Keeping one makes its cache dozens of times smaller."""
    width, stock = old.header.width, old.stock()

    def is_repeated(rows: Rows) -> bool:
        heads = rows.whole()[width:].reshape(2, old.header.heads, -1)
        return bool((heads == heads[:, :1]).all())

    return all(
        is_repeated(stock.take(f"model/h{layer}/attn/c_attn/{end}", *shape))
        for end, shape in (("b", (3 * width,)), ("w", (3 * width, width)))
        for layer in range(old.header.layers)
    )


def read_gptj(old: OldFile) -> Model:
    """llama.cpp has no graph for GPT-J, but Phi-2's computes the same."""
    header, builder = old.header, _Builder(old)
    width, head_size, rotary = header.width, header.width // header.heads, _rotary(old)
    inner = builder.stock.shape_of("transformer.h.0.mlp.fc_in.bias")[0]
    turned = builder.stock.shape_of("transformer.h.0.mlp.fc_in.weight") != (inner, width)
    builder.add("transformer.wte", "token_embd", header.vocabulary, width, bias=False)
    # GPT-J rotates neighbouring rows, and Phi-2 rotates row i with row i + rotary / 2.
    in_head = [*range(0, rotary, 2), *range(1, rotary, 2), *range(rotary, head_size)]
    halves = [first + row for first in range(0, width, head_size) for row in in_head]
    attention = (("q", "q", halves), ("k", "k", halves), ("v", "v", None), ("out", "output", None))

    for layer in range(header.layers):
        stored, block = f"transformer.h.{layer}", f"blk.{layer}"
        builder.add(f"{stored}.ln_1", f"{block}.attn_norm", width)
        for part, name, order in attention:
            names = f"{stored}.attn.{part}_proj", f"{block}.attn_{name}"
            builder.add(*names, width, width, bias=False, transposed=turned, order=order)
        builder.tensors.append(Tensor(f"{block}.attn_output.bias", (width,), lambda: [np.zeros(width, np.float32)]))
        builder.add(f"{stored}.mlp.fc_in", f"{block}.ffn_up", inner, width, transposed=turned)
        builder.add(f"{stored}.mlp.fc_out", f"{block}.ffn_down", width, inner)
    builder.add("transformer.ln_f", "output_norm", width)
    builder.add("lm_head", "output", header.vocabulary, width)
    return builder.model("phi2", inner, {"rope.dimension_count": rotary})


def read_neox(old: OldFile) -> Model:
    header, builder = old.header, _Builder(old)
    width, head_size, rotary = header.width, header.width // header.heads, _rotary(old)
    inner = builder.stock.shape_of("gpt_neox.layers.0.mlp.dense_h_to_4h.bias")[0]
    builder.add("gpt_neox.embed_in", "token_embd", header.vocabulary, width, bias=False)
    # From each head's query, key and value, to all queries, then all keys, then all values.
    grouped = np.arange(3 * width).reshape(header.heads, 3, head_size).swapaxes(0, 1).ravel().tolist()

    for layer in range(header.layers):
        stored, block = f"gpt_neox.layers.{layer}", f"blk.{layer}"
        builder.add(f"{stored}.input_layernorm", f"{block}.attn_norm", width)
        builder.add(f"{stored}.attention.query_key_value", f"{block}.attn_qkv", 3 * width, width, order=grouped)
        builder.add(f"{stored}.attention.dense", f"{block}.attn_output", width, width)
        builder.add(f"{stored}.post_attention_layernorm", f"{block}.ffn_norm", width)
        builder.add(f"{stored}.mlp.dense_h_to_4h", f"{block}.ffn_up", inner, width)
        builder.add(f"{stored}.mlp.dense_4h_to_h", f"{block}.ffn_down", width, inner)
    builder.add("gpt_neox.final_layer_norm", "output_norm", width)
    builder.add("embed_out", "output", header.vocabulary, width, bias=False)
    # The older header does not say. RedPajama is sequential and rotates whole heads; Pythia and its kin do neither.
    parallel = rotary < head_size if header.parallel is None else bool(header.parallel)
    return builder.model("gptneox", inner, {"rope.dimension_count": rotary, "use_parallel_residual": parallel})


def read_mpt(old: OldFile) -> Model:
    header, builder = old.header, _Builder(old)
    width, inner = header.width, builder.stock.shape_of("transformer.blocks.0.ffn.up_proj.weight")[0]
    layer_parts = (
        ("norm_1", "attn_norm", (width,)),
        ("attn.Wqkv", "attn_qkv", (3 * width, width)),
        ("attn.out_proj", "attn_output", (width, width)),
        ("norm_2", "ffn_norm", (width,)),
        ("ffn.up_proj", "ffn_up", (inner, width)),
        ("ffn.down_proj", "ffn_down", (width, inner)),
    )
    builder.add("transformer.wte", "token_embd", header.vocabulary, width, bias=False)
    for layer in range(header.layers):
        for stored, name, shape in layer_parts:
            builder.add(f"transformer.blocks.{layer}.{stored}", f"blk.{layer}.{name}", *shape, bias=False)
    builder.add("transformer.norm_f", "output_norm", width, bias=False)
    return builder.model("mpt", inner, {"attention.max_alibi_bias": header.alibi, "attention.clamp_kqv": header.clip})


def _rotary(old: OldFile) -> int:
    header = old.header
    if header.rotary % 2 or not 0 < header.rotary <= header.width // header.heads:
        raise ConversionError(f"its header rotates {header.rotary} values, which do not fit a head. {GET_IT_AGAIN}")
    return header.rotary
