"""GPT-2 and the models that share its layout."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import gguf
import numpy as np
from pydantic import PositiveFloat

from otherarch._architecture import Architecture
from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._model import VALUES_AT_ONCE, Floats, Tensor
from otherarch._safetensors import StoredTensor
from otherarch._settings import Layers, Positions, Settings, Size, read_json
from otherarch._vocabulary import read_vocabulary
from otherarch._weights import Weights


class _Config(Settings):
    vocab_size: Size
    n_embd: Size
    n_layer: Layers
    n_head: Size
    n_positions: Positions = 1024
    n_inner: Size | None = None
    layer_norm_epsilon: PositiveFloat = 1e-5
    activation_function: str = "gelu_new"
    scale_attn_weights: bool = True
    scale_attn_by_inverse_layer_idx: bool = False
    tie_word_embeddings: bool = True


class Gpt2(Architecture):
    gguf_name = "gpt2"

    def __init__(self, folder: Path) -> None:
        config = self._config = read_json(folder / "config.json", _Config)
        if not config.activation_function.startswith("gelu"):
            raise ConversionError(f"config.json has {config.activation_function!r}, and GPT-2 has gelu. {GET_A_GGUF}")
        if config.scale_attn_by_inverse_layer_idx or not config.scale_attn_weights:
            raise ConversionError("config.json scales attention in a way that llama.cpp cannot. Use another model.")
        if config.n_embd % config.n_head:
            raise ConversionError(f"n_embd and n_head in config.json do not fit together. {GET_IT_AGAIN}")
        self._inner = config.n_inner or 4 * config.n_embd
        self.vocabulary = read_vocabulary(folder, config.vocab_size)

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_context_length(config.n_positions)
        writer.add_embedding_length(config.n_embd)
        writer.add_feed_forward_length(self._inner)
        writer.add_block_count(config.n_layer)
        writer.add_head_count(config.n_head)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
        self.vocabulary.add_to(writer)

    def tensors(self, weights: Weights) -> list[Tensor]:
        config, width = self._config, self._config.n_embd
        prefix = "" if "wte.weight" in weights else "transformer."
        weights.ignore(".attn.bias", ".attn.masked_bias")
        positions = weights.renamed(f"{prefix}wpe.weight", "position_embd.weight", (config.n_positions, width))
        tables = [weights.renamed(f"{prefix}wte.weight", "token_embd.weight", (config.vocab_size, width))]
        if "lm_head.weight" in weights or not config.tie_word_embeddings:
            tables.append(weights.renamed("lm_head.weight", "output.weight", (config.vocab_size, width)))
        # A few of the output layer's inputs are huge, and a quantized product would round their neighbours away.
        tables[-1] = replace(tables[-1], is_delicate=True)
        tensors = [*tables, replace(positions, required_type=gguf.GGMLQuantizationType.F32)]
        for stored_name, name, shape in self._parts():
            source = weights.take(f"{prefix}{stored_name}.weight", shape[::-1])
            tensors.append(Tensor(f"{name}.weight", shape, partial(_transposed, source)))
            tensors.append(weights.renamed(f"{prefix}{stored_name}.bias", f"{name}.bias", shape[:1]))
        return tensors

    def _parts(self) -> Iterator[tuple[str, str, tuple[int, ...]]]:
        width = self._config.n_embd
        for layer in range(self._config.n_layer):
            for stored_name, name, shape in (
                ("ln_1", "attn_norm", (width,)),
                ("attn.c_attn", "attn_qkv", (3 * width, width)),
                ("attn.c_proj", "attn_output", (width, width)),
                ("ln_2", "ffn_norm", (width,)),
                ("mlp.c_fc", "ffn_up", (self._inner, width)),
                ("mlp.c_proj", "ffn_down", (width, self._inner)),
            ):
                yield f"h.{layer}.{stored_name}", f"blk.{layer}.{name}", shape
        yield "ln_f", "output_norm", (width,)


def _transposed(source: StoredTensor) -> Iterator[Floats]:
    """GPT-2 stores a row for each input, where others store one for each output."""
    values = np.concatenate(list(source.read())).T
    for run in np.array_split(values, -(-values.size // VALUES_AT_ONCE)):
        yield np.ascontiguousarray(run)
