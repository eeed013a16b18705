"""A reply as it is written."""

from collections.abc import AsyncIterator, Iterator
from typing import Self

from kcpp._library.results import Chunk, Reply
from kcpp._library.runs import Run


class _Reading:
    def __init__(self, run: Run, owner: object) -> None:
        self._run, self._taken = run, 0
        self._owner = owner  # which would close the model if it were dropped

    def cancel(self) -> None:
        """Ends the reply within one step, with its text so far. Any thread may call this."""
        self._run.cancel()

    def __del__(self) -> None:
        self.cancel()

    def _take(self) -> Chunk | None:
        index, self._taken = self._taken, self._taken + 1
        return self._run.chunk(index)


class Stream(_Reading):
    """The chunks of a reply. Leaving its loop or its `with` cancels it, and so does dropping it."""

    def reply(self) -> Reply:
        """Waits for the rest, and gives the whole."""
        self._run.wait()
        return self._run.reply()

    def __iter__(self) -> Iterator[Chunk]:
        try:
            yield from iter(lambda: next(self, None), None)
        finally:
            self.cancel()

    def __next__(self) -> Chunk:
        self._run.wait(self._taken + 1)
        if chunk := self._take():
            return chunk
        raise StopIteration

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_exception: object) -> None:
        self.cancel()


class AsyncStream(_Reading):
    """As `Stream`, for `async for` and `async with`. Cancelling a task that waits for it cancels it too."""

    async def reply(self) -> Reply:
        """Waits for the rest, and gives the whole."""
        await self._run.await_()
        return self._run.reply()

    def __aiter__(self) -> AsyncIterator[Chunk]:
        return _AsyncLoop(self)

    async def __anext__(self) -> Chunk:
        await self._run.await_(self._taken + 1)
        if chunk := self._take():
            return chunk
        raise StopAsyncIteration

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_exception: object) -> None:
        self.cancel()


class _AsyncLoop(AsyncIterator[Chunk]):
    """An async generator that is left ends only when its event loop next runs. This ends at once."""

    def __init__(self, stream: AsyncStream) -> None:
        self._stream = stream

    async def __anext__(self) -> Chunk:
        return await anext(self._stream)

    def __del__(self) -> None:
        self._stream.cancel()
