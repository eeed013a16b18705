"""Qwen 2 and 3: Llama with biases or norms on its queries and keys."""

from pathlib import Path

from otherarch._errors import GET_A_GGUF, ConversionError
from otherarch._llama import LayerPart, Llama, LlamaConfig
from otherarch._settings import read_json


class _Config(LlamaConfig):
    use_sliding_window: bool = False


class _Qwen(Llama):
    _rotates_neighbours = False

    def __init__(self, folder: Path) -> None:
        config = read_json(folder / "config.json", _Config)
        window = config.sliding_window if config.use_sliding_window else None
        super().__init__(folder, config.model_copy(update={"sliding_window": window}))
        if config.attention_bias or config.mlp_bias or self._rope.frequency_divisors is not None:
            raise ConversionError(f"config.json asks for biases or a RoPE scaling that Qwen lacks. {GET_A_GGUF}")


class Qwen2(_Qwen):
    gguf_name = "qwen2"

    def _layer_parts(self) -> list[LayerPart]:
        biased = ("attn_q", "attn_k", "attn_v")
        return [part._replace(has_bias=part.name in biased) for part in super()._layer_parts()]


class Qwen3(_Qwen):
    gguf_name = "qwen3"

    def _layer_parts(self) -> list[LayerPart]:
        norms = [LayerPart(f"self_attn.{part}_norm", f"attn_{part}_norm", (self._head_size,)) for part in "qk"]
        return super()._layer_parts() + norms
