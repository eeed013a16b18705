"""One request's hooks, as C callbacks."""

import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from kcpp._errors import RequestError
from kcpp.engine.hooks import Hooks, LogitArray, TokenArray
from kcpp.engine.library import Library

_LEAST_LOGIT = -1e30  # as logit_limit in the sampler


def has_a_choice(logits: LogitArray) -> bool:
    return bool((logits >= _LEAST_LOGIT).any())


class NativeHooks:
    """Must outlive its request. `exception` is what one of them raised."""

    def __init__(self, library: Library, hooks: Hooks, vocabulary_size: int, prompt_length: int) -> None:
        self._ffi, self._hooks = library.ffi, hooks
        self._row = np.empty(vocabulary_size, np.float32)
        self._callbacks: list[Any] = []
        self.exception: BaseException | None = None
        self.struct = library.struct("kcpp_hooks")
        if hooks.processors:
            self._bind("process", self._process)
        if hooks.criteria:
            self._bind("is_done", self._is_done)
        if hooks.drafter is not None:
            self._bind("draft", self._draft)
        if hooks.logits is not None:
            self._bind("read_logits", self._read_logits)
            self.struct.logits_from = prompt_length - len(hooks.logits)

    def release(self) -> BaseException | None:
        """Ends the cycle through the callbacks, which would keep the user's functions until the next collection."""
        self._callbacks.clear()
        exception, self.exception = self.exception, None
        return exception

    def _bind(self, name: str, function: Callable[..., int]) -> None:
        def guarded(*arguments: Any) -> int:
            try:
                self._hooks.on_call()
                return function(*arguments[:-1])
            except (StopIteration, StopAsyncIteration) as error:  # as it is, it would end a stream's loop quietly
                self.exception = RuntimeError(f"A function that the engine called raised {type(error).__name__}.")
                self.exception.__cause__ = error
            except BaseException as error:
                self.exception = error
            return -1

        self._callbacks.append(self._ffi.callback(self._ffi.typeof(getattr(self.struct, name)), guarded, error=-1))
        setattr(self.struct, name, self._callbacks[-1])

    def _tokens(self, tokens: Any, count: int) -> TokenArray:
        return np.frombuffer(bytes(self._ffi.buffer(tokens, 4 * count)), np.int32)

    def _copied(self, logits: Any) -> LogitArray:
        self._ffi.memmove(self._row, logits, self._row.nbytes)
        return self._row[:]

    def _process(self, tokens: Any, count: int, logits: Any) -> int:
        seen, row = self._tokens(tokens, count), self._copied(logits)
        for processor in self._hooks.processors:
            if (result := processor(seen, row)) is None:
                continue
            if np.shape(result) != row.shape:
                problem = f"one returned the shape {np.shape(result)}, where the logits have {row.shape}"
                raise RequestError(problem, "logits_processors")
            row[:] = result
        if not has_a_choice(row) and has_a_choice(self._copied(logits)):  # or else the model is at fault
            raise RequestError("left no token to draw: every logit is minus infinity or NaN", "logits_processors")
        self._ffi.memmove(logits, self._row, self._row.nbytes)
        return 0

    def _is_done(self, tokens: Any, count: int, logits: Any) -> int:
        seen, row = self._tokens(tokens, count), self._copied(logits)
        return any(criterion(seen, row) for criterion in self._hooks.criteria)

    def _draft(self, tokens: Any, count: int, guesses: Any, room: int) -> int:
        assert self._hooks.drafter is not None
        given = self._hooks.drafter(self._tokens(tokens, count))
        if not hasattr(given, "__iter__"):
            raise RequestError(f"should return token ids, not {type(given).__name__}", "drafter")
        made = list(itertools.islice(given, room))
        for index, token in enumerate(made):
            if not hasattr(token, "__index__") or not 0 <= operator.index(token) < len(self._row):
                raise RequestError(f"guessed {token!r}, which is no token id of this model", "drafter")
            guesses[index] = operator.index(token)
        return len(made)

    def _read_logits(self, position: int, logits: Any) -> int:
        assert self._hooks.logits is not None
        self._hooks.logits[position - self.struct.logits_from] = self._copied(logits)
        return 0
