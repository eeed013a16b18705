"""The Llama architecture, which Mistral shares: its settings, and its tensors under GGUF's names."""

from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

import gguf
from pydantic import PositiveFloat

from otherarch._architecture import Architecture
from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._model import Floats, Tensor
from otherarch._rope import RopeConfig, read_rope
from otherarch._safetensors import StoredTensor
from otherarch._settings import Layers, Positions, Size, read_json
from otherarch._vocabulary import read_vocabulary
from otherarch._weights import Weights

_ROTATED = (".attn_q.", ".attn_k.")
# Older checkpoints saved this buffer, which follows from the settings.
_DERIVED = ".rotary_emb.inv_freq"


class LlamaConfig(RopeConfig):
    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Layers
    num_attention_heads: Size
    num_key_value_heads: Size | None = None
    head_dim: Size | None = None
    rms_norm_eps: PositiveFloat = 1e-6
    hidden_act: str = "silu"
    tie_word_embeddings: bool = False
    attention_bias: bool = False
    mlp_bias: bool = False
    sliding_window: Positions | None = None


class LayerPart(NamedTuple):
    stored_name: str
    name: str
    shape: tuple[int, ...]
    has_bias: bool = False


class Llama(Architecture):
    gguf_name = "llama"
    _rotates_neighbours = True  # in llama.cpp's graph for this architecture

    def __init__(self, folder: Path, config: LlamaConfig | None = None, prefix: str = "model.") -> None:
        """A model that holds a Llama gives that part's `config`, and the `prefix` of its tensors' names."""
        config = self._config = config or read_json(folder / "config.json", LlamaConfig)
        self._prefix = prefix
        if config.hidden_act not in ("silu", "swish"):
            raise ConversionError(f"config.json has hidden_act {config.hidden_act!r}, and Llama has silu. {GET_A_GGUF}")
        self._head_size = config.head_dim or config.hidden_size // config.num_attention_heads
        self._kv_heads = config.num_key_value_heads or config.num_attention_heads
        if self._head_size % 2 or not self._head_size or config.num_attention_heads % self._kv_heads:
            raise ConversionError(f"the head counts and sizes in config.json do not fit together. {GET_IT_AGAIN}")
        self._rope = read_rope(config, self._head_size)
        self.vocabulary = read_vocabulary(folder, config.vocab_size)

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_vocab_size(config.vocab_size)
        # llama.cpp has no window for these architectures, so it computes the same only within one.
        writer.add_context_length(min(filter(None, (config.max_position_embeddings, config.sliding_window))))
        writer.add_embedding_length(config.hidden_size)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_head_count(config.num_attention_heads)
        writer.add_head_count_kv(self._kv_heads)
        writer.add_key_length(self._head_size)
        writer.add_value_length(self._head_size)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        self._rope.add_to(writer)
        self.vocabulary.add_to(writer)

    def tensors(self, weights: Weights) -> list[Tensor]:
        weights.ignore(_DERIVED)
        tensors = []
        for stored_name, name, shape in self._layout("lm_head.weight" in weights):
            source = weights.take(stored_name, shape)
            rotated = self._rotates_neighbours and any(part in name for part in _ROTATED)
            tensors.append(Tensor(name, shape, partial(self._pair_rotated_rows, source) if rotated else source.read))
        if (divisors := self._rope.frequency_divisors) is not None:
            tensors.append(Tensor("rope_freqs.weight", divisors.shape, lambda: [divisors]))
        return tensors

    def _layer_parts(self) -> list[LayerPart]:
        config = self._config
        width, inner = config.hidden_size, config.intermediate_size
        queries, keys = config.num_attention_heads * self._head_size, self._kv_heads * self._head_size
        return [
            LayerPart("input_layernorm", "attn_norm", (width,)),
            LayerPart("self_attn.q_proj", "attn_q", (queries, width), config.attention_bias),
            LayerPart("self_attn.k_proj", "attn_k", (keys, width), config.attention_bias),
            LayerPart("self_attn.v_proj", "attn_v", (keys, width), config.attention_bias),
            LayerPart("self_attn.o_proj", "attn_output", (width, queries), config.attention_bias),
            LayerPart("post_attention_layernorm", "ffn_norm", (width,)),
            LayerPart("mlp.gate_proj", "ffn_gate", (inner, width), config.mlp_bias),
            LayerPart("mlp.up_proj", "ffn_up", (inner, width), config.mlp_bias),
            LayerPart("mlp.down_proj", "ffn_down", (width, inner), config.mlp_bias),
        ]

    def _layout(self, has_own_output: bool) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        """Each tensor's stored name, GGUF name and shape."""
        config, width = self._config, self._config.hidden_size
        yield f"{self._prefix}embed_tokens.weight", "token_embd.weight", (config.vocab_size, width)
        for layer in range(config.num_hidden_layers):
            for stored_part, part, shape, has_bias in self._layer_parts():
                yield f"{self._prefix}layers.{layer}.{stored_part}.weight", f"blk.{layer}.{part}.weight", shape
                if has_bias:
                    yield f"{self._prefix}layers.{layer}.{stored_part}.bias", f"blk.{layer}.{part}.bias", shape[:1]
        yield f"{self._prefix}norm.weight", "output_norm.weight", (width,)
        if has_own_output or not config.tie_word_embeddings:
            yield "lm_head.weight", "output.weight", (config.vocab_size, width)

    def _pair_rotated_rows(self, source: StoredTensor) -> Iterator[Floats]:
        """transformers rotates row i of a head with row i + size/2, and llama.cpp rotates neighbours."""
        half = self._head_size // 2
        order = [row for first in range(half) for row in (first, first + half)]
        for rows in source.read(row_multiple=self._head_size):
            yield rows.reshape(-1, self._head_size, *rows.shape[1:])[:, order].reshape(rows.shape)
