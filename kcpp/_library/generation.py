"""A model's methods that write."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Unpack

from kcpp._library.asking import Asker, listed
from kcpp._library.kinds import Messages, Prompt
from kcpp._library.options import ChatOptions, CompletionOptions
from kcpp._library.results import Reply
from kcpp._library.runs import Run
from kcpp._library.streams import AsyncStream, Stream


@contextlib.contextmanager
def _all_or_none(runs: Sequence[Run]) -> Iterator[None]:
    try:
        yield
    except BaseException:
        for run in runs:
            run.cancel()
        raise


def replies_of(runs: Sequence[Run]) -> list[Reply]:
    replies = []
    with _all_or_none(runs):
        for run in runs:
            run.wait()
            replies.append(run.reply())
    return replies


async def _awaited(runs: Sequence[Run]) -> list[Reply]:
    replies = []
    with _all_or_none(runs):
        for run in runs:
            await run.await_()
            replies.append(run.reply())
    return replies


class Generation:
    _asker: Asker

    def complete(self, prompt: Prompt, **options: Unpack[CompletionOptions]) -> Reply:
        """Continues text or token ids."""
        return replies_of(self._asker.complete([prompt], options))[0]

    def complete_many(
        self, prompts: Iterable[Prompt], *, n: int = 1, **options: Unpack[CompletionOptions]
    ) -> list[Reply]:
        """Continues all in one batch. Each prompt's `n` replies come in a row."""
        return replies_of(self._asker.complete(listed(prompts, "prompts"), options, n))

    def stream(self, prompt: Prompt, **options: Unpack[CompletionOptions]) -> Stream:
        """As `complete`, in chunks as they are written. It starts at once."""
        return Stream(self._asker.complete([prompt], options, stream=True)[0], self)

    def chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Reply:
        """Answers messages in OpenAI's form, or one string from the user."""
        return replies_of(self._asker.chat([messages], options))[0]

    def chat_many(self, chats: Iterable[Messages], *, n: int = 1, **options: Unpack[ChatOptions]) -> list[Reply]:
        """Answers all in one batch. Each chat's `n` replies come in a row."""
        return replies_of(self._asker.chat(listed(chats, "chats"), options, n))

    def stream_chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Stream:
        """As `chat`, in chunks as they are written. It starts at once."""
        return Stream(self._asker.chat([messages], options, stream=True)[0], self)

    async def acomplete(self, prompt: Prompt, **options: Unpack[CompletionOptions]) -> Reply:
        """As `complete`, for a task."""
        return (await _awaited(self._asker.complete([prompt], options)))[0]

    async def acomplete_many(
        self, prompts: Iterable[Prompt], *, n: int = 1, **options: Unpack[CompletionOptions]
    ) -> list[Reply]:
        """As `complete_many`, for a task."""
        return await _awaited(self._asker.complete(listed(prompts, "prompts"), options, n))

    def astream(self, prompt: Prompt, **options: Unpack[CompletionOptions]) -> AsyncStream:
        """As `stream`, for `async for`."""
        return AsyncStream(self._asker.complete([prompt], options, stream=True)[0], self)

    async def achat(self, messages: Messages, **options: Unpack[ChatOptions]) -> Reply:
        """As `chat`, for a task."""
        return (await _awaited(self._asker.chat([messages], options)))[0]

    async def achat_many(self, chats: Iterable[Messages], *, n: int = 1, **options: Unpack[ChatOptions]) -> list[Reply]:
        """As `chat_many`, for a task."""
        return await _awaited(self._asker.chat(listed(chats, "chats"), options, n))

    def astream_chat(self, messages: Messages, **options: Unpack[ChatOptions]) -> AsyncStream:
        """As `stream_chat`, for `async for`."""
        return AsyncStream(self._asker.chat([messages], options, stream=True)[0], self)

    def abort(self) -> None:
        """Ends every running reply within one step, each with its text so far. Any thread may call this."""
        self._asker.engine.abort()
