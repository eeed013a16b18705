"""A reply's text as the caller's own tokenizer spells it."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from typing import TypeVar

from kcpp._library.results import Chunk, Reply
from kcpp.compat._companions import BaseLlamaTokenizer

Part = TypeVar("Part", Reply, Chunk)


class Respeller:
    def __init__(self, tokenizer: BaseLlamaTokenizer, prompt: list[int], stops: Sequence[str], echo: bool) -> None:
        self._tokenizer, self._prompt, self._stops = tokenizer, prompt, stops
        self._echo = tokenizer.detokenize(prompt).decode(errors="ignore") if echo else ""
        self._tokens: list[int] = []
        self._given = 0

    def __call__(self, part: Part) -> Part:
        self._tokens += part.tokens
        spelled = self._tokenizer.detokenize(self._tokens, prev_tokens=self._prompt)
        text = codecs.getincrementaldecoder("utf-8")("ignore").decode(spelled)
        text = self._echo + text[: min((text.index(stop) for stop in self._stops if stop in text), default=None)]
        new, self._given = text[self._given :], max(self._given, len(text))
        return replace(part, text=new)
