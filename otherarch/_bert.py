"""BERT, as an embedding model or as a reranker."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import gguf
from pydantic import Field, PositiveFloat, model_validator

from otherarch._architecture import Architecture
from otherarch._errors import GET_A_GGUF, GET_IT_AGAIN, ConversionError
from otherarch._files import POOLING_SETTINGS
from otherarch._model import Tensor
from otherarch._settings import Layers, Positions, Settings, Size, read_json, read_optional_json
from otherarch._weights import Weights
from otherarch._word_piece import read_word_piece

_GELU = ("gelu", "gelu_new", "gelu_fast", "gelu_pytorch_tanh")
_POOLINGS = {
    **dict.fromkeys(("mean", "mean_tokens"), gguf.PoolingType.MEAN),
    **dict.fromkeys(("cls", "cls_token"), gguf.PoolingType.CLS),
    "lasttoken": gguf.PoolingType.LAST,
}
_PLAIN_STAGES = ("Transformer", "Pooling", "Normalize")
_OLD_NAMES = {"weight": "gamma", "bias": "beta"}
# llama.cpp adds the first as it is, and a score's errors would not average out over tokens.
_EXACT = ("token_types.", "position_embd.", "cls.")


class _Config(Settings):
    architectures: list[str] = Field(default_factory=list)
    vocab_size: Size
    hidden_size: Size
    intermediate_size: Size
    num_hidden_layers: Layers
    num_attention_heads: Size
    max_position_embeddings: Positions = 512
    type_vocab_size: Size = 2
    layer_norm_eps: PositiveFloat = 1e-12
    hidden_act: str = "gelu"
    position_embedding_type: str = "absolute"
    id2label: dict[int, str] = {0: "LABEL_0", 1: "LABEL_1"}  # noqa: RUF012


class _PoolingConfig(Settings):
    """Older files have a switch for each mode."""

    pooling_mode: str | list[str] = "mean"

    @model_validator(mode="before")
    @classmethod
    def _gather_switches(cls, data: object) -> object:
        if not isinstance(data, dict) or data.get("pooling_mode"):
            return data
        prefix = "pooling_mode_"
        return {"pooling_mode": [key.removeprefix(prefix) for key in data if key.startswith(prefix) and data[key]]}


class _Stage(Settings):
    type: str


class _Stages(Settings):
    stages: list[_Stage] = Field(default_factory=list)

    @model_validator(mode="before")
    @classmethod
    def _from_a_list(cls, data: object) -> object:
        return {"stages": data} if isinstance(data, list) else data


class Bert(Architecture):
    gguf_name = "bert"

    def __init__(self, folder: Path) -> None:
        config = self._config = read_json(folder / "config.json", _Config)
        if config.hidden_act not in _GELU:
            raise ConversionError(f"config.json has hidden_act {config.hidden_act!r}, and BERT has gelu. {GET_A_GGUF}")
        if config.position_embedding_type != "absolute":
            raise ConversionError(f"its positions are {config.position_embedding_type}, not absolute. {GET_A_GGUF}")
        if config.hidden_size % config.num_attention_heads:
            raise ConversionError(f"the head count and width in config.json do not fit together. {GET_IT_AGAIN}")
        self._ranks = "BertForSequenceClassification" in config.architectures
        self._pooling = gguf.PoolingType.RANK if self._ranks else _read_pooling(folder)
        self._vocabulary = read_word_piece(folder, config.vocab_size)

    def add_to(self, writer: gguf.GGUFWriter) -> None:
        config = self._config
        writer.add_context_length(config.max_position_embeddings)
        writer.add_embedding_length(config.hidden_size)
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_block_count(config.num_hidden_layers)
        writer.add_head_count(config.num_attention_heads)
        writer.add_layer_norm_eps(config.layer_norm_eps)
        writer.add_causal_attention(False)
        writer.add_pooling_type(self._pooling)
        if self._ranks:
            writer.add_classifier_output_labels([label for _, label in sorted(config.id2label.items())])
        writer.add_token_type_count(config.type_vocab_size)
        self._vocabulary.add_to(writer)

    def tensors(self, weights: Weights) -> list[Tensor]:
        prefix = "bert." if "bert.embeddings.word_embeddings.weight" in weights else ""
        tensors = []
        for stored_part, part, shape, has_bias in self._layout(prefix):
            for ending, its_shape in [("weight", shape), ("bias", shape[:1])][: 1 + has_bias]:
                old_name = f"{stored_part}.{_OLD_NAMES[ending]}"
                stored_name = old_name if old_name in weights else f"{stored_part}.{ending}"
                tensor = weights.renamed(stored_name, f"{part}.{ending}", its_shape)
                is_exact = tensor.name.startswith(_EXACT)
                tensors.append(replace(tensor, required_type=gguf.GGMLQuantizationType.F32) if is_exact else tensor)
        heads_for_training = [name for name in weights.names() if name.startswith("cls.")]
        weights.ignore(".position_ids", "pooler.dense.weight", "pooler.dense.bias", *heads_for_training)
        return tensors

    def _layout(self, prefix: str) -> Iterator[tuple[str, str, tuple[int, ...], bool]]:
        """Each part's stored name, GGUF name and shape, and whether it has a bias."""
        config = self._config
        width, inner = config.hidden_size, config.intermediate_size
        yield f"{prefix}embeddings.word_embeddings", "token_embd", (config.vocab_size, width), False
        yield f"{prefix}embeddings.position_embeddings", "position_embd", (config.max_position_embeddings, width), False
        yield f"{prefix}embeddings.token_type_embeddings", "token_types", (config.type_vocab_size, width), False
        yield f"{prefix}embeddings.LayerNorm", "token_embd_norm", (width,), True
        layer_parts = (
            ("attention.self.query", "attn_q", (width, width)),
            ("attention.self.key", "attn_k", (width, width)),
            ("attention.self.value", "attn_v", (width, width)),
            ("attention.output.dense", "attn_output", (width, width)),
            ("attention.output.LayerNorm", "attn_output_norm", (width,)),
            ("intermediate.dense", "ffn_up", (inner, width)),
            ("output.dense", "ffn_down", (width, inner)),
            ("output.LayerNorm", "layer_output_norm", (width,)),
        )
        for layer in range(config.num_hidden_layers):
            for stored_part, part, shape in layer_parts:
                yield f"{prefix}encoder.layer.{layer}.{stored_part}", f"blk.{layer}.{part}", shape, True
        if self._ranks:
            # The classifier was trained on what the pooler gives, and means nothing without it.
            yield f"{prefix}pooler.dense", "cls", (width, width), True
            yield "classifier", "cls.output", (len(config.id2label), width), True


def _read_pooling(folder: Path) -> gguf.PoolingType:
    for stage in read_optional_json(folder / "modules.json", _Stages).stages:
        if (name := stage.type.rpartition(".")[2]) not in _PLAIN_STAGES:
            raise ConversionError(f"modules.json has a {name} stage, which cannot be computed. Choose another model.")
    modes = read_optional_json(folder / POOLING_SETTINGS, _PoolingConfig).pooling_mode
    mode = modes if isinstance(modes, str) else " and ".join(modes) or "mean"
    if mode not in _POOLINGS:
        raise ConversionError(f"it pools by {mode}, and only mean, cls and last can be computed. Choose another model.")
    return _POOLINGS[mode]
