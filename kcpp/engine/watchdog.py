"""Kills a worker that has work and does not get on with it. It sleeps while the worker has none."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from kcpp._errors import EngineError
from kcpp.engine.worker_process import WorkerProcess

_SECONDS_FROZEN = 5


class Watchdog:
    """`take_pulse` gives a number that changes as the work goes on.

    Seconds are counted, not read from a clock, so that a computer's sleep is not taken for a hang.
    """

    def __init__(
        self,
        worker: WorkerProcess,
        has_work: Callable[[], bool],
        take_pulse: Callable[[], Awaitable[float]],
        patience: int,
    ) -> None:
        self._worker, self._has_work, self._take_pulse, self._patience = worker, has_work, take_pulse, patience
        self._task: asyncio.Task[None] | None = None
        self._messages = 0
        self.found_it_frozen = False
        self.may_wait_for_a_device = True

    def heard(self) -> None:
        self._messages += 1

    def wake(self) -> None:
        if self._patience and (not self._task or self._task.done()):
            self._task = asyncio.create_task(self._watch())

    def stop(self) -> None:
        self._patience = 0
        if self._task:
            self._task.cancel()

    async def _watch(self) -> None:
        pulse, seconds_stuck, seconds_asleep = None, 0, 0
        with contextlib.suppress(EngineError):  # it has ended
            while self._has_work():
                messages = self._messages
                await asyncio.sleep(1)
                if messages != self._messages or not self._has_work():
                    seconds_stuck = seconds_asleep = 0
                    continue
                is_idle = not self.may_wait_for_a_device and self._worker.is_asleep()  # the question will wake it
                earlier, pulse = pulse, await self._pulse_unless_frozen()
                seconds_stuck = seconds_stuck + 1 if pulse == earlier else 0
                seconds_asleep = seconds_asleep + 1 if seconds_stuck and is_idle else 0
                if seconds_asleep >= _SECONDS_FROZEN:
                    self._worker.kill(f"it had work, and did nothing for {seconds_asleep} s")
                elif seconds_stuck >= self._patience:
                    self._worker.kill(f"it made no progress for {self._patience} s, which --hangtimeout sets")

    async def _pulse_unless_frozen(self) -> float:
        answer = asyncio.ensure_future(self._take_pulse())
        seconds = seconds_frozen = 0
        try:
            while not answer.done():
                activity = self._worker.activity()
                await asyncio.wait([answer], timeout=1)
                seconds += 1
                seconds_frozen = seconds_frozen + 1 if activity == self._worker.activity() else 0
                if not answer.done() and (seconds_frozen >= _SECONDS_FROZEN or seconds >= self._patience):
                    self.found_it_frozen |= seconds_frozen >= _SECONDS_FROZEN
                    self._worker.kill(f"it did not answer for {seconds} s")
            return answer.result()
        finally:
            answer.cancel()
