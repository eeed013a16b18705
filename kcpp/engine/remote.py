"""A model in a worker process, for asyncio. If llama.cpp aborts there, callers here get an error that says why.

Where the model is loaded again, only the requests that were running get that error. All else moves to its successor.
"""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol, Self, cast

from kcpp._errors import EngineError, KcppError, ModelError
from kcpp.engine import wire
from kcpp.engine.adapters import Adapter
from kcpp.engine.load_settings import LoadSettings
from kcpp.engine.values import Chat, Event, Finished, FinishReason, ModelInfo, Request, StateInfo, Text
from kcpp.engine.worker_calls import WorkerCalls, WorkerEndedError
from kcpp.engine.worker_process import WorkerProcess

_NOT_SERVED = (FinishReason.ERROR, FinishReason.CANCELLED)


class LoadCrashedError(ModelError):
    pass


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


@dataclass
class _Reply:
    request: Request
    generation: Generation
    index: int
    is_observed: bool
    is_submitted: bool = False
    has_begun: bool = False
    is_cancelled: bool = False


def _after_a_crash(cause: str) -> str:
    if "(abort" in cause:
        return ". The file is damaged, or does not suit these flags: try it without them, or get another GGUF of it."
    if "(killed" in cause:
        return ". The system does that when memory runs out: choose a smaller model or context."
    return ""


def _uses_a_device(info: ModelInfo) -> bool:
    """One may read prompts, or hold a projector or a draft model, without any of the model's layers."""
    return info.gpu_layers > 0 or any(place.total for place in info.memory.places if place.name != "RAM")


class RemoteModel(WorkerCalls):
    info: ModelInfo

    def __init__(self, worker: WorkerProcess, observer: Observer, hang_timeout: int) -> None:
        super().__init__(worker, hang_timeout)
        self._observer = observer
        self._replies: dict[int, _Reply] = {}
        self._successor: asyncio.Future[RemoteModel | str] | None = None
        self._handing_over: asyncio.Task[None] | None = None
        self.has_served = False

    @classmethod
    async def open(
        cls, path: Path, settings: LoadSettings, observer: Observer, verbose: bool = False, hang_timeout: int = 0
    ) -> Self:
        """Cancelling this call ends the worker, however far the load has come."""
        model = cls(await WorkerProcess.start(verbose or settings.log_level != "none"), observer, hang_timeout)
        try:
            model.info = await model._call("open", path, settings, verbose)
        except BaseException as error:
            await model.close(gently=False)
            if isinstance(error, ModelError | EngineError):
                kind = LoadCrashedError if isinstance(error, WorkerEndedError) else ModelError
                raise kind(f"Cannot load {path}: {error}{_after_a_crash(str(error))}") from None
            raise
        model._watchdog.may_wait_for_a_device = _uses_a_device(model.info)
        return model

    async def close(self, gently: bool = True) -> None:
        """Running requests end as cancelled, with their text so far. Then the disk cache is written."""
        self._watchdog.stop()
        self.be_succeeded_by("the model was closed")
        await self._worker.end(gently, self._observer.saving)
        await self.wait_for_end()

    def expect_a_successor(self) -> None:
        """Whoever asks for this must call `be_succeeded_by` or `close` once the worker has ended."""
        self._successor = asyncio.get_running_loop().create_future()

    def be_succeeded_by(self, model: "RemoteModel | str") -> None:
        """A text says why there will be none."""
        if self._successor and not self._successor.done():
            self._successor.set_result(model)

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
            for request_id in requests:
                self._cancel(request_id)

        generation = Generation(len(requests), cancel)
        try:
            for index, (request_id, each) in enumerate(requests.items()):
                await self._submit(request_id, _Reply(each, generation, index, observed))
            yield generation
        finally:
            cancel()

    async def _call(self, method: str, *arguments: Any) -> Any:
        try:
            return await super()._call(method, *arguments)
        except WorkerEndedError:
            if not self._successor:
                raise
        # Only once, since this very call may be the cause.
        return await (await self._living_successor())._start(method, *arguments)[1]

    async def _living_successor(self) -> "RemoteModel":
        model = self
        while model._receiver.done() and model._successor:
            if isinstance(successor := await asyncio.shield(model._successor), str):
                raise EngineError(successor)
            model = successor
        return model

    async def _submit(self, request_id: int, reply: _Reply) -> None:
        await asyncio.shield((await self._living_successor())._send(request_id, reply))

    def _send(self, request_id: int, reply: _Reply) -> asyncio.Future[None]:
        """A refusal is the result's exception, or else an event if the request was taken once before."""
        taken: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        taken.add_done_callback(asyncio.Future.exception)  # its caller may have left

        def settle(answer: asyncio.Future[Any]) -> None:
            error = answer.exception()
            if not error or isinstance(error, WorkerEndedError):  # then _on_end decides
                reply.is_submitted = True
                taken.set_result(None)
                return
            if reply.is_submitted:
                self._deliver(request_id, Finished(FinishReason.ERROR, str(error)))
            self._replies.pop(request_id, None)
            taken.set_exception(error)

        self._start("submit", request_id, reply.request)[1].add_done_callback(settle)
        self._replies[request_id] = reply
        return taken

    def _cancel(self, request_id: int) -> None:
        if request_id in self._replies and self._receiver.done():
            self._deliver(request_id, Finished(FinishReason.CANCELLED))
        elif request_id in self._replies:
            self._worker.send(wire.Call(next(self._ids), "cancel", (request_id,)))
            self._replies[request_id].is_cancelled = True
        elif self._successor and self._successor.done() and not isinstance(model := self._successor.result(), str):
            model._cancel(request_id)

    def _has_work(self) -> bool:
        return bool(self._replies) or super()._has_work()

    def _shows_progress(self, message: Any) -> bool:
        """A model that hangs still takes requests."""
        return not (self._replies and isinstance(message, wire.Answer))

    def _on_message(self, message: Any) -> None:
        if isinstance(message, wire.Happened):
            self._deliver(message.request_id, message.event)
        else:
            self._observer.loading(message.fraction)

    def _on_end(self, cause: str) -> None:
        # A request can bring the model down before its first event gets out. The oldest never waits, so it ran.
        running = [request_id for request_id, reply in self._replies.items() if reply.has_begun]
        taken = [
            key for key, reply in self._replies.items() if reply.is_submitted or not self._watchdog.found_it_frozen
        ]
        for request_id in (running or taken[:1]) if self._successor else list(self._replies):
            self._deliver(request_id, Finished(FinishReason.ERROR, cause))
        for request_id in [request_id for request_id, reply in self._replies.items() if reply.is_cancelled]:
            self._deliver(request_id, Finished(FinishReason.CANCELLED))
        if self._replies:
            self._handing_over = asyncio.create_task(self._hand_over())

    async def _hand_over(self) -> None:
        try:
            successor = await self._living_successor()
            for request_id in list(self._replies):
                successor._send(request_id, self._replies[request_id])
                del self._replies[request_id]
        except KcppError as error:
            for request_id in list(self._replies):
                self._deliver(request_id, Finished(FinishReason.ERROR, str(error)))

    def _deliver(self, request_id: int, event: Event) -> None:
        reply = self._replies.pop(request_id) if isinstance(event, Finished) else self._replies[request_id]
        reply.has_begun = True
        reply.generation.deliver(reply.index, event)
        if reply.is_observed:
            self.has_served |= isinstance(event, Finished) and event.reason not in _NOT_SERVED
            self._observer.happened(request_id, reply.request, event)
