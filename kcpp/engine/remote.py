"""A model in a worker process, for asyncio. If llama.cpp aborts there, callers here get an error that says why."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, cast

from kcpp._errors import EngineError, ModelError
from kcpp.engine import wire
from kcpp.engine.adapters import Adapter
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.values import Chat, Event, Finished, FinishReason, ModelInfo, Request, StateInfo, Text
from kcpp.engine.worker_calls import WorkerCalls
from kcpp.engine.worker_process import WorkerProcess


class Observer(Protocol):
    """Sees every request to its end, even one whose caller has gone."""

    def loading(self, fraction: float) -> None: ...
    def saving(self) -> None: ...
    def happened(self, request_id: int, request: Request, event: Event) -> None: ...


class Generation:
    """A request's events. Iterating gives each with the index of its reply, until every reply has `Finished`."""

    def __init__(self, replies: int, cancel: Callable[[], None]) -> None:
        self.replies = replies
        self.cancel = cancel
        self._events: asyncio.Queue[tuple[int, Event]] = asyncio.Queue()

    def deliver(self, index: int, event: Event) -> None:
        self._events.put_nowait((index, event))

    async def __aiter__(self) -> AsyncIterator[tuple[int, Event]]:
        unfinished = self.replies
        while unfinished:
            index, event = await self._events.get()
            unfinished -= isinstance(event, Finished)
            yield index, event

    async def first_reply(self, on_text: Callable[[str], None] | None = None) -> Finished:
        while True:
            index, event = await self._events.get()
            if index == 0 and isinstance(event, Finished):
                return event
            if index == 0 and isinstance(event, Text) and on_text:
                on_text(event.text)


@dataclass(frozen=True)
class _Reply:
    request: Request
    generation: Generation
    index: int
    is_observed: bool


def _after_a_crash(cause: str) -> str:
    if "(abort" in cause:
        return ". The file is damaged, or does not suit these flags: try it without them, or get another GGUF of it."
    if "(killed" in cause:
        return ". The system does that when memory runs out: choose a smaller model or context."
    return ""


class RemoteModel(WorkerCalls):
    info: ModelInfo

    def __init__(self, worker: WorkerProcess, observer: Observer) -> None:
        super().__init__(worker)
        self._observer = observer
        self._replies: dict[int, _Reply] = {}

    @classmethod
    async def open(cls, path: Path, settings: LoadSettings, observer: Observer, verbose: bool = False) -> Self:
        """Cancelling this call ends the worker, however far the load has come."""
        model = cls(await WorkerProcess.start(verbose or settings.log_level != "none"), observer)
        try:
            model.info = await model._call("open", path, settings, verbose)
        except BaseException as error:
            await model.close(gently=False)
            if isinstance(error, ModelError | EngineError):
                raise ModelError(f"Cannot load {path}: {error}{_after_a_crash(str(error))}") from None
            raise
        return model

    async def close(self, gently: bool = True) -> None:
        """Running requests end as cancelled, with their text so far. Then the disk cache is written."""
        await self._worker.end(gently, self._observer.saving)
        await self.wait_for_end()

    async def tokenize(self, text: str, as_prompt: bool = False) -> list[int]:
        return list(await self._call("tokenize", text, as_prompt))

    async def detokenize(self, tokens: Sequence[int], render_special: bool = False) -> str:
        return str(await self._call("detokenize", tokens, render_special))

    async def render_chat(self, chat: Chat) -> str:
        return str(await self._call("render_chat", chat))

    async def tokenize_chat(self, chat: Chat) -> list[int]:
        return list(await self._call("tokenize_chat", chat))

    async def json_schema_to_gbnf(self, schema: str) -> str:
        return str(await self._call("json_schema_to_gbnf", schema))

    async def describe_state(self, slot: int | None) -> StateInfo:
        return cast(StateInfo, await self._call("describe_state", slot))

    async def save_state(self, slot: int) -> StateInfo:
        return cast(StateInfo, await self._call("save_state", slot))

    async def load_state(self, slot: int) -> StateInfo:
        return cast(StateInfo, await self._call("load_state", slot))

    async def clear_states(self) -> None:
        await self._call("clear_states")

    async def set_adapters(self, adapters: Sequence[Adapter]) -> None:
        await self._call("set_adapters", adapters)

    async def take_turns(self, folder: str) -> None:
        await self._call("take_turns", folder)

    @contextlib.asynccontextmanager
    async def generate(self, request: Request, observed: bool = True) -> AsyncIterator[Generation]:
        """Raises RequestError on entry if the engine refuses the request. Leaving the block cancels it."""
        requests = {next(self._ids): each for each in request.replies()}

        def cancel() -> None:
            for request_id in requests.keys() & self._replies.keys():
                self._worker.send(wire.Call(next(self._ids), "cancel", (request_id,)))

        generation = Generation(len(requests), cancel)
        try:
            for index, (request_id, each) in enumerate(requests.items()):
                await self._submit(request_id, _Reply(each, generation, index, observed))
            yield generation
        finally:
            cancel()

    async def _submit(self, request_id: int, reply: _Reply) -> None:
        def forget_if_refused(answer: asyncio.Future[Any]) -> None:
            if answer.exception():
                self._replies.pop(request_id, None)

        _, submitted = self._start("submit", request_id, reply.request)
        submitted.add_done_callback(forget_if_refused)
        self._replies[request_id] = reply
        await asyncio.shield(submitted)

    def _on_message(self, message: Any) -> None:
        if isinstance(message, wire.Happened):
            self._deliver(message.request_id, message.event)
        else:
            self._observer.loading(message.fraction)

    def _on_end(self, cause: str) -> None:
        for request_id in list(self._replies):
            self._deliver(request_id, Finished(FinishReason.ERROR, cause))

    def _deliver(self, request_id: int, event: Event) -> None:
        reply = self._replies.pop(request_id) if isinstance(event, Finished) else self._replies[request_id]
        reply.generation.deliver(reply.index, event)
        if reply.is_observed:
            self._observer.happened(request_id, reply.request, event)
