"""Generation by hand."""

import copy
from collections.abc import Generator, Mapping
from dataclasses import replace
from typing import Any, Self, Unpack, overload

import numpy as np

from kcpp._errors import RequestError, StateError
from kcpp._library import states
from kcpp._library.asking import Asker, text_or_tokens
from kcpp._library.keywords import Keywords, in_callers_words
from kcpp._library.kinds import FloatArray, Integer, Prompt, Source
from kcpp._library.options import SamplingOptions
from kcpp._library.streams import Stream
from kcpp.engine.native_hooks import has_a_choice
from kcpp.engine.values import Request

_SAMPLING = Keywords(SamplingOptions)
_SEEDS = 2**31


class Stepper:
    """A list of tokens whose computed state lies in the model's cache. `Model.stepper` makes one.

    It is for one thread at a time.
    """

    def __init__(self, asker: Asker, adapters: Mapping[str, Any], owner: object) -> None:
        self._asker, self._adapters = asker, adapters
        self._owner = owner  # which would close the model if it were dropped
        self._tokens: list[int] = []
        self._logits: FloatArray | None = None
        self._changes = 0

    @property
    def tokens(self) -> list[int]:
        """A copy of all that was fed."""
        return list(self._tokens)

    @property
    def logits(self) -> FloatArray:
        """After the last token. `sample` draws from these, so changes to them count."""
        if self._logits is None:
            self._logits = self._read(self._fed(), rows=1)[0]
        return self._logits

    def feed(self, prompt: Prompt) -> None:
        """Appends text or token ids, and computes them. If that fails, nothing is appended."""
        if more := self._tokens_of(prompt):
            self._become(self._tokens + more, self._read(self._tokens + more, rows=1)[0])

    def feed_with_logits(self, prompt: Prompt) -> FloatArray:
        """As `feed`, and gives a row of logits for each of those tokens."""
        if not (more := self._tokens_of(prompt)):
            return np.empty((0, self._asker.info.vocabulary_size), np.float32)
        rows = self._read(self._tokens + more, rows=len(more))
        self._become(self._tokens + more, rows[-1].copy())
        return rows

    def sample(self, **settings: Unpack[SamplingOptions]) -> int:
        """Draws a token as a reply's first, and does not feed it."""
        with in_callers_words(settings):
            room = max(self._asker.info.context_size - len(self._tokens), 1)
            request = self._request(self._fed(), _SAMPLING.checked(settings) | {"max_tokens": room})
            if (seed := request.settings.sampler_seed) >= 0:  # or every place would get the same random number
                moved = {"sampler_seed": (seed + len(self._tokens) * 0x9E3779B1) % _SEEDS}
                request = replace(request, settings=request.settings.model_copy(update=moved))
            logits = self.logits
            self._asker.engine.check_caller()
            with self._asker.engine.native() as native:
                token = native.draw(request, logits) if has_a_choice(logits) else None
        if token is None:
            raise RequestError("The bans, the grammar and the logits leave no token to draw.")
        return token

    def generate(
        self, *, max_tokens: int | None = None, **settings: Unpack[SamplingOptions]
    ) -> Generator[int, None, None]:
        """Yields a reply's tokens, each fed as it comes. After a feed or a rewind, it goes on from there."""
        options = _SAMPLING.checked(settings)
        with in_callers_words(["max_tokens", *settings]):
            limit = {} if max_tokens is None else {"max_tokens": max_tokens}
            left = self._request(self._fed(), options | limit).settings.max_length
        return self._generate(left, options)

    def rewind(self, count: Integer) -> None:
        """Drops the last `count` tokens."""
        if not isinstance(count, int | np.integer) or not 0 <= count <= len(self._tokens):
            raise RequestError(f"should be from 0 to the {len(self._tokens)} tokens that were fed", "count")
        if count:
            self._become(self._tokens[: -int(count)])

    def reset(self) -> None:
        """Drops all tokens."""
        self._become([])

    def fork(self) -> Self:
        """An independent copy."""
        other = type(self)(self._asker, self._adapters, self._owner)
        other._become(self.tokens, copy.copy(self._logits))
        return other

    __copy__ = fork

    @overload
    def save_state(self, path: None = None) -> bytes: ...
    @overload
    def save_state(self, path: Source) -> None: ...
    def save_state(self, path: Source | None = None) -> bytes | None:
        """The tokens and what was computed of them, as bytes or into a file."""
        if self._tokens:
            self._read(self._tokens, rows=0)  # the cache may have lost them
        return states.save(self._asker, self._tokens, path)

    def load_state(self, state: bytes | Source) -> None:
        """From bytes or a file. Raises StateError."""
        tokens = states.load(self._asker, state, self._adapters)
        if any(map(states.is_media, tokens)):
            raise StateError("The state holds an image or a sound, which a stepper cannot. Give it to the model.")
        self._become(tokens)

    def _generate(self, left: int, options: Mapping[str, Any]) -> Generator[int, None, None]:
        while left > 0 and len(self._tokens) < self._asker.info.context_size:
            request = replace(self._request(self._fed(), {**options, "max_tokens": left}), stream=True)
            with Stream(self._asker.start(request), self) as stream:
                for token in (token for chunk in stream for token in chunk.tokens):
                    self._tokens.append(token)
                    self._logits, left = None, left - 1
                    changes = self._changes = self._changes + 1
                    yield token
                    if changes != self._changes:
                        break
                else:
                    return

    def _become(self, tokens: list[int], logits: FloatArray | None = None) -> None:
        self._tokens, self._logits = tokens, logits
        self._changes += 1

    def _fed(self) -> list[int]:
        if not self._tokens:
            raise RequestError("Feed the stepper at least one token first.")
        return self.tokens

    def _tokens_of(self, given: Prompt) -> list[int]:
        if not isinstance(prompt := text_or_tokens(given), str):
            return prompt
        with self._asker.engine.native() as native:
            return native.tokenize(prompt, as_prompt=not self._tokens)

    def _request(self, tokens: list[int], options: Mapping[str, Any]) -> Request:
        return self._asker.request(tokens, {**options, **self._adapters, "exact_cache": True})

    def _read(self, tokens: list[int], rows: int) -> FloatArray:
        logits = np.empty((rows, self._asker.info.vocabulary_size), np.float32)
        with in_callers_words():
            request = self._request(tokens, {"max_tokens": 0})
            request = replace(request, hooks=replace(request.hooks, logits=logits if rows else None))
            self._asker.read(request)
        return logits
