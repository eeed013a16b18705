"""The part of `Llama` that holds tokens: its vocabulary, stepping and states."""

import operator
import random
from collections import deque
from collections.abc import Generator, Mapping, Sequence
from typing import Any, Unpack

import numpy as np

from kcpp._library.kinds import FloatArray, LogitsProcessor, StoppingCriterion, TokenArray, Tokens
from kcpp._library.model import Model
from kcpp._library.states import is_media
from kcpp._library.stepper import Stepper
from kcpp.compat._arguments import MoreSampling, as_value_errors, sampling_options
from kcpp.compat._companions import BaseLlamaTokenizer, LlamaGrammar, LlamaState, LlamaTokenizer

LLAMA_DEFAULT_SEED = 0xFFFFFFFF


def _number(token: int | None) -> int:
    return -1 if token is None else token


class Context:
    last_n_tokens_size: int
    draft_model: Any
    _arguments: dict[str, Any]
    _vocabulary: Model
    _own_tokenizer: BaseLlamaTokenizer | None
    _context_size: int
    _seed: int
    _loras: dict[str, float]  # those that every call gets

    def __init__(self) -> None:
        self._tokens: list[int] = []
        self._rows: list[FloatArray] = []  # with `logits_all`, the logits of the first tokens
        self._stepper: Stepper | None = None

    @property
    def _model(self) -> Model:
        raise NotImplementedError

    def tokenize(self, text: bytes, add_bos: bool = True, special: bool = False) -> list[int]:
        return self.tokenizer_.tokenize(text, add_bos, special)

    def detokenize(self, tokens: list[int], prev_tokens: list[int] | None = None, special: bool = False) -> bytes:
        with as_value_errors():
            return self.tokenizer_.detokenize(tokens, prev_tokens=prev_tokens, special=special)

    @property
    def tokenizer_(self) -> BaseLlamaTokenizer:
        return self._own_tokenizer or self.tokenizer()

    def tokenizer(self) -> LlamaTokenizer:
        return LlamaTokenizer(self)

    def n_ctx(self) -> int:
        return self._context_size

    def n_ctx_train(self) -> int:
        return self._vocabulary.trained_context

    def n_embd(self) -> int:
        return self._vocabulary.embedding_size

    def n_vocab(self) -> int:
        return self._vocabulary.vocabulary_size

    def token_bos(self) -> int:
        return _number(self._vocabulary.special_tokens.bos)

    def token_eos(self) -> int:
        return _number(self._vocabulary.special_tokens.eos)

    def token_eot(self) -> int:
        return _number(self._vocabulary.special_tokens.eot)

    def token_sep(self) -> int:
        return _number(self._vocabulary.special_tokens.separator)

    def token_nl(self) -> int:
        return _number(self._vocabulary.special_tokens.newline)

    def token_pad(self) -> int:
        return _number(self._vocabulary.special_tokens.padding)

    def token_mask(self) -> int:
        return _number(self._vocabulary.special_tokens.mask)

    @property
    def n_tokens(self) -> int:
        """Setting it goes back to that many."""
        return len(self._tokens)

    @n_tokens.setter
    def n_tokens(self, count: int) -> None:
        if not 0 <= count <= len(self._tokens):
            raise ValueError(f"n_tokens should be from 0 to {len(self._tokens)}.")
        self._become(self._tokens[:count])

    @property
    def input_ids(self) -> TokenArray:
        """As long as the context, with `n_tokens` in use."""
        return np.pad(self._input_ids, (0, max(self._context_size - len(self._tokens), 0)))

    @property
    def _input_ids(self) -> TokenArray:
        return np.array(self._tokens, np.int32)

    @property
    def scores(self) -> FloatArray:
        """A row for each of `n_tokens`. Without `logits_all`, only the last is filled."""
        scores = np.zeros((len(self._tokens), self.n_vocab()), np.float32)
        if rows := self._kept_rows():
            np.stack(rows, out=scores[-len(rows) :])
        return scores

    _scores = scores

    @property
    def eval_tokens(self) -> deque[int]:
        return deque(self._tokens, self._context_size)

    @property
    def eval_logits(self) -> deque[list[float]]:
        return deque(row.tolist() for row in self._kept_rows())

    @staticmethod
    def logits_to_logprobs(logits: FloatArray | Sequence[Any], axis: int = -1) -> FloatArray:
        values = np.asarray(logits, np.float32)
        result: FloatArray = values - np.logaddexp.reduce(values, axis, np.float64, keepdims=True).astype(np.float32)
        return result

    @staticmethod
    def longest_token_prefix(a: Sequence[int], b: Sequence[int]) -> int:
        return next((place for place, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), min(len(a), len(b)))

    def set_seed(self, seed: int | None) -> None:
        self._seed = LLAMA_DEFAULT_SEED if seed is None else operator.index(seed)

    def reset(self) -> None:
        self._become([])

    def eval(self, tokens: Tokens) -> None:
        before = self._tokens
        self._become([*before, *tokens])
        try:
            self._kept_rows()
        except BaseException:
            self._become(before)
            raise

    def sample(
        self,
        top_k: int = 40,
        top_p: float = 0.95,
        min_p: float = 0.05,
        typical_p: float = 1.0,
        temp: float = 0.8,
        repeat_penalty: float = 1.0,
        frequency_penalty: float = 0.0,
        presence_penalty: float = 0.0,
        tfs_z: float = 1.0,
        mirostat_mode: int = 0,
        mirostat_eta: float = 0.1,
        mirostat_tau: float = 5.0,
        penalize_nl: bool = True,
        logits_processor: LogitsProcessor | None = None,
        grammar: LlamaGrammar | None = None,
        idx: int | None = None,
        **more: Unpack[MoreSampling],
    ) -> int:
        options = self._sampling(locals(), more)
        with as_value_errors():
            tokens = self._tokens if idx is None else self._tokens[: idx + 1 or None]
            return self._stepper_at(tokens, self._loras_for(more)).sample(**options)

    def generate(
        self,
        tokens: Tokens,
        top_k: int = 40,
        top_p: float = 0.95,
        min_p: float = 0.05,
        typical_p: float = 1.0,
        temp: float = 0.8,
        repeat_penalty: float = 1.0,
        reset: bool = True,
        frequency_penalty: float = 0.0,
        presence_penalty: float = 0.0,
        tfs_z: float = 1.0,
        mirostat_mode: int = 0,
        mirostat_tau: float = 5.0,
        mirostat_eta: float = 0.1,
        penalize_nl: bool = True,
        logits_processor: LogitsProcessor | None = None,
        stopping_criteria: StoppingCriterion | None = None,
        grammar: LlamaGrammar | None = None,
        **more: Unpack[MoreSampling],
    ) -> Generator[int, Sequence[int] | None, None]:
        """Goes on past an end token, until the context is full. Tokens that are sent in follow the last one."""
        options: dict[str, Any] = self._sampling(locals(), more) | {"bypass_eos": True}
        self._become([*([] if reset else self._tokens), *tokens])
        with as_value_errors():
            stepper = self._stepper_at(self._tokens, self._loras_for(more)).fork()
            for token in stepper.generate(**options):
                sent = yield token
                self._tokens.append(token)
                if sent:
                    stepper.feed(sent)
                    self._tokens += sent

    def save_state(self) -> LlamaState:
        with as_value_errors():
            state = self._stepper_at(self._tokens, self._loras).save_state()
        scores = np.array(self._kept_rows()[-1:], np.float32)
        return LlamaState(self.input_ids, scores, self.n_tokens, state, len(state), self._seed)

    def load_state(self, state: LlamaState) -> None:
        with as_value_errors():
            stepper = self._stepper_at([], self._loras)
            stepper.load_state(state.llama_state)
        self._become(stepper.tokens)
        self._seed = state.seed

    def _sampling(self, given: Mapping[str, Any], more: Mapping[str, Any]) -> dict[str, Any]:
        options = sampling_options(given, more, self.last_n_tokens_size, self._context_size)
        if given.get("seed") is not None:
            self.set_seed(given["seed"])
        if self._seed not in (-1, LLAMA_DEFAULT_SEED):
            options["seed"] = self._seed % 2**31
            self._seed = random.Random(self._seed).getrandbits(31)
        return options | {"drafter": self.draft_model if callable(self.draft_model) else None}

    def _loras_for(self, more: Mapping[str, Any]) -> dict[str, float]:
        return self._loras | {each["name"]: each.get("scale", 1.0) for each in more.get("active_loras") or ()}

    def _become(self, tokens: Sequence[Any]) -> None:
        del self._rows[self.longest_token_prefix(self._tokens, tokens) :]
        self._tokens = list(map(int, tokens))

    def _stepper_at(self, tokens: list[int], loras: Mapping[str, float]) -> Stepper:
        if any(map(is_media, tokens)):
            raise ValueError("Stepping and states are not supported after an image, or a token id below 0.")
        if loras != self._loras:
            stepper = self._model.stepper(lora=loras)
        else:
            stepper = self._stepper = self._stepper or self._model.stepper(lora=loras)
        fed = stepper.tokens
        shared = self.longest_token_prefix(fed, tokens)
        stepper.rewind(len(fed) - shared)
        stepper.feed(tokens[shared:])
        return stepper

    def _kept_rows(self) -> list[FloatArray]:
        with as_value_errors():
            if not self._arguments["logits_all"]:
                return [self._stepper_at(self._tokens, self._loras).logits] if self._tokens else []
            if missing := self._tokens[len(self._rows) :]:
                known = self._tokens[: len(self._rows)]
                self._rows += list(self._stepper_at(known, self._loras).feed_with_logits(missing))
            return self._rows
