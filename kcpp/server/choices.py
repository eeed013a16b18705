"""A generation as the dialects send it: pieces of each reply, with their log-probabilities and how the reply ended."""

import asyncio
from collections.abc import AsyncIterator, Sequence

from kcpp.dialect.counts import total
from kcpp.dialect.pieces import Piece, PieceMaker
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.remote import Generation
from kcpp.engine.values import Event, Finished, FinishReason, Reading, Usage
from kcpp.server.errors import BrokenReplyError
from kcpp.server.jobs import Job
from kcpp.server.state import Served


class Choices:
    """The replies to one request. Each prompt's `n` replies are numbered in a row."""

    def __init__(
        self,
        served: Served,
        settings: GenerationSettings,
        generations: Sequence[Generation],
        echoes: Sequence[str],
        job: Job,
    ) -> None:
        self.served = served
        self.settings = settings
        self.count = len(generations) * settings.n
        self._makers = [
            PieceMaker(index, echoes[index // settings.n], settings.wants_scores) for index in range(self.count)
        ]
        self._job = job
        self._endings: dict[int, Finished] = {}
        self._events: asyncio.Queue[tuple[int, Event]] = asyncio.Queue()
        self._first_usage: Usage | None = None
        self._is_admitted = asyncio.Event()
        self._collectors = [
            asyncio.create_task(self._collect(number * settings.n, each)) for number, each in enumerate(generations)
        ]

    def close(self) -> None:
        for collector in self._collectors:
            collector.cancel()

    async def written(self) -> None:
        """Waits until the engine has ended every reply, whether or not the pieces have been taken."""
        await asyncio.wait(self._collectors)

    @property
    def context_size(self) -> int:
        return min(self.settings.max_context_length or self.served.info.context_size, self.served.info.context_size)

    @property
    def has_ended(self) -> bool:
        return len(self._endings) == self.count

    @property
    def has_failed(self) -> bool:
        return any(ending.reason is FinishReason.ERROR for ending in self._endings.values())

    @property
    def usage(self) -> Usage:
        """Of the whole response, once it has ended."""
        return total([self._endings[index].usage for index in range(self.count)], self.settings.n)

    async def admitted(self) -> Usage:
        """Waits until a reply has joined the batch, or has ended without that, and gives its counts so far."""
        await self._is_admitted.wait()
        return self._first_usage or Usage()

    async def pieces(self, raising: bool = False) -> AsyncIterator[Piece]:
        """Each reply's last piece has no text, and says how it ended. With `raising`, a failure raises instead."""
        for maker in self._makers:
            if opening := maker.opening():
                yield opening
        while not self.has_ended:
            index, event = await self._events.get()
            if isinstance(event, Finished):
                self._endings[index] = event
                if raising and event.reason is FinishReason.ERROR:
                    raise BrokenReplyError(event.detail, self._job.text)
            if piece := self._makers[index].piece_for(event):
                yield piece

    async def wholes(self, raising: bool = False) -> list[Piece]:
        wholes = [maker.empty() for maker in self._makers]
        async for piece in self.pieces(raising):
            wholes[piece.index].extend(piece)
        return wholes

    async def _collect(self, first_index: int, generation: Generation) -> None:
        async for index, event in generation:
            if not self._is_admitted.is_set():
                self._first_usage = event.usage if isinstance(event, Reading | Finished) else None
                self._is_admitted.set()
            self._job.note(first_index + index, event)
            self._events.put_nowait((first_index + index, event))
