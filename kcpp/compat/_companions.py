"""The small classes that programs pass to `Llama`."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self

from kcpp._library.kinds import FloatArray, Source, TokenArray


class LogitsProcessorList(list[Callable[[TokenArray, FloatArray], Any]]):
    def __call__(self, input_ids: TokenArray, scores: FloatArray) -> FloatArray:
        for process in self:
            scores = process(input_ids, scores)
        return scores


class StoppingCriteriaList(list[Callable[[TokenArray, FloatArray], object]]):
    def __call__(self, input_ids: TokenArray, logits: FloatArray) -> bool:
        return any(is_met(input_ids, logits) for is_met in self)


@dataclass(frozen=True)
class LlamaGrammar:
    """GBNF, or a JSON Schema as text. It is checked when it is used."""

    _grammar: str

    @classmethod
    def from_string(cls, grammar: str, verbose: bool = True) -> Self:
        return cls(grammar)

    @classmethod
    def from_file(cls, file: Source, verbose: bool = True) -> Self:
        return cls(Path(file).read_text(encoding="utf-8"))

    @classmethod
    def from_json_schema(cls, json_schema: str | dict[str, Any], verbose: bool = True) -> Self:
        return cls(json_schema if isinstance(json_schema, str) else json.dumps(json_schema))


@dataclass
class LlamaState:
    """`llama_state` is what `kcpp.Stepper.save_state` gives."""

    input_ids: TokenArray
    scores: FloatArray
    n_tokens: int
    llama_state: bytes
    llama_state_size: int
    seed: int


@dataclass(frozen=True)
class LlamaRAMCache:
    """How much RAM the engine's own cache may use."""

    capacity_bytes: int = 2 << 30


@dataclass(frozen=True)
class LlamaDiskCache:
    """Where the engine's own disk cache is, and its size."""

    cache_dir: Source = ".cache/llama_cache"
    capacity_bytes: int = 2 << 30


@dataclass(frozen=True)
class LlamaPromptLookupDecoding:
    """Turns drafting on, and sets the longest draft. The engine chooses its own matches."""

    max_ngram_size: int = 2
    num_pred_tokens: int = 10


@dataclass(frozen=True)
class MTMDChatHandler:
    """Names the projector of a model that takes images."""

    clip_model_path: Source
    verbose: bool = True


class BaseLlamaTokenizer(Protocol):
    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = True) -> list[int]: ...

    def detokenize(self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False) -> bytes: ...


class LlamaTokenizer:
    """A model's own."""

    def __init__(self, llama: Any) -> None:
        self._model = llama._vocabulary

    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = True) -> list[int]:
        tokens: list[int] = self._model.tokenize(text, add_bos=add_bos, special=special)
        metadata, specials = self._model.metadata, self._model.special_tokens
        if metadata.get("tokenizer.ggml.model") == "bert":
            closing = specials.separator
        else:
            closing = specials.eos if metadata.get("tokenizer.ggml.add_eos_token") else None
        return [*tokens, closing] if add_bos and closing is not None else tokens

    def detokenize(self, tokens: Sequence[int], prev_tokens: list[int] | None = None, special: bool = False) -> bytes:
        # Only after BOS does a first word lose the space that some vocabularies give it.
        opens = len(tokens) > 0 and tokens[0] == self._model.special_tokens.bos
        before = [] if opens else self._model.tokenize("a")
        whole: bytes = self._model.detokenize_bytes([*before, *tokens], special=special)
        return whole[len(self._model.detokenize_bytes(before)) :]

    def encode(self, text: str, add_bos: bool = True, special: bool = True) -> list[int]:
        return self.tokenize(text.encode(errors="ignore"), add_bos, special)

    def decode(self, tokens: Sequence[int]) -> str:
        return self.detokenize(tokens).decode(errors="ignore")
