"""Counts tokens, and remembers the counts, so that a prompt costs only what is new in it."""

import asyncio
from collections.abc import Sequence
from typing import Protocol

from kcpp.engine.values import Chat

_MOST_REMEMBERED = 100_000


class Tokenizer(Protocol):
    async def tokenize(self, text: str, as_prompt: bool = False) -> list[int]: ...
    async def tokenize_chat(self, chat: Chat) -> list[int]: ...
    async def render_chat(self, chat: Chat) -> str: ...


class Counter:
    def __init__(self, model: Tokenizer, counts: dict[int, int]) -> None:
        """`counts` lasts as long as the model. It goes by a text's hash, with the least recently used first."""
        self.model, self._counts = model, counts

    async def count(self, text: str) -> int:
        key = hash(text)
        count = self._counts.pop(key) if key in self._counts else len(await self.model.tokenize(text))
        self._counts[key] = count
        if len(self._counts) > _MOST_REMEMBERED:
            del self._counts[next(iter(self._counts))]
        return count

    async def counts(self, texts: Sequence[str]) -> list[int]:
        return await asyncio.gather(*map(self.count, texts))

    async def tokens_of(self, prompt: str | Chat) -> list[int]:
        if isinstance(prompt, Chat):
            return await self.model.tokenize_chat(prompt)
        return await self.model.tokenize(prompt, as_prompt=True)
