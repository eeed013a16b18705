"""Calls to a worker and their answers. If the worker ends, each caller gets an error that says why."""

import asyncio
import itertools
from typing import Any, cast

from kcpp._errors import EngineError
from kcpp.engine import wire
from kcpp.engine.watchdog import Watchdog
from kcpp.engine.worker_process import WorkerProcess


class WorkerEndedError(EngineError):
    pass


class WorkerCalls:
    _ids = itertools.count(1)  # for all workers, so that a request keeps its id when it moves to another

    def __init__(self, worker: WorkerProcess, hang_timeout: int = 0) -> None:
        self._worker = worker
        self._answers: dict[int, asyncio.Future[Any]] = {}
        self._receiver = asyncio.create_task(self._receive())
        self._watchdog = Watchdog(worker, self._has_work, self._take_pulse, hang_timeout)
        self._is_open = False

    async def wait_for_end(self) -> str:
        """Returns once the worker has ended, with the reason."""
        return await asyncio.shield(self._receiver)

    def _has_work(self) -> bool:
        return bool(self._answers)

    def _shows_progress(self, _message: Any) -> bool:
        return True

    def _on_message(self, message: Any) -> None:
        """Gets each one that is no answer."""

    def _on_end(self, cause: str) -> None:
        """Comes once every call has its answer."""

    async def _take_pulse(self) -> float:
        # While it loads, it answers nothing.
        return cast(int, await self._start(wire.PULSE)[1]) if self._is_open else self._worker.activity()

    async def _call(self, method: str, *arguments: Any) -> Any:
        return await self._start(method, *arguments)[1]

    def _start(self, method: str, *arguments: Any) -> tuple[int, asyncio.Future[Any]]:
        if self._receiver.done():
            raise WorkerEndedError(self._receiver.result())
        call_id = next(self._ids)
        self._worker.send(wire.Call(call_id, method, arguments))
        answer = self._answers[call_id] = asyncio.get_running_loop().create_future()
        self._watchdog.wake()
        return call_id, answer

    async def _receive(self) -> str:
        async for message in self._worker.messages():
            if self._shows_progress(message):
                self._watchdog.heard()
            if isinstance(message, wire.Answer):
                self._resolve(message)
            else:
                self._on_message(message)
        self._watchdog.stop()
        cause = f"the model's process ended ({await self._worker.cause_of_end(self._is_open)})"
        for call_id in list(self._answers):
            self._resolve(wire.Answer(call_id, error=WorkerEndedError(cause)))
        self._on_end(cause)
        return cause

    def _resolve(self, answer: wire.Answer) -> None:
        self._is_open = True
        waiting = self._answers.pop(answer.call_id)
        if waiting.cancelled():
            return
        if answer.error:
            waiting.set_exception(answer.error)
        else:
            waiting.set_result(answer.value)
