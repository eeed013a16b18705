"""Keeps the one model: lends it to requests, swaps it, unloads it when idle, and loads it again after a crash.

- Requests and swaps take their turns in the order of their arrival, so neither starves.
- A model is closed only when no request holds it, and the next one opens only when it has gone, to have its memory.
- Closing and loading run in a task of their own, which a caller that leaves does not interrupt.
- Loading after a crash takes no turn, since a swap that has the turn may be waiting for the requests that need it.
"""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, Literal, TypeVar

from aiohttp import web

from kcpp._errors import KcppError
from kcpp.engine.remote import LoadCrashedError, RemoteModel
from kcpp.server.admin_folder import INITIAL_MODEL, UNLOAD_MODEL, Choice
from kcpp.server.crashes import Crashes
from kcpp.server.served import Loader, Plan, Served

Result = TypeVar("Result")
Status = Literal["loaded", "loading", "unloaded", "none", "failed"]

_STOPPING = "The server is stopping"


class Keeper:
    def __init__(self, loader: Loader, idle_seconds: float, note: Callable[[str], None]) -> None:
        self._loader, self._idle_seconds, self._note = loader, idle_seconds, note
        self._turn = asyncio.Lock()
        self._unheld = asyncio.Event()
        self._unheld.set()
        self._holders = 0
        self._choice = Choice(UNLOAD_MODEL)
        self._plan: Plan | None = None
        self._change: asyncio.Task[str] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._idle_timer: asyncio.TimerHandle | None = None
        self._swaps_asked = 0
        self._is_closed = False
        self.current: Served | None = None  # stays while its model is unloaded, for its facts
        self.choices_by_id: dict[str, Choice] = {}  # of every model so far, since clients keep an id that they saw
        self.absence = "No model is loaded"  # what a request is told while there is none
        self.is_loaded = False
        self.trouble = ""  # why the model that should be there is not
        self.on_change: Callable[[], None] = lambda: None
        self.loads = self.failed_loads = 0
        self.crashes = Crashes()

    @property
    def status(self) -> Status:
        if self._swaps_asked or (self._change and not self._change.done()):
            return "loading"
        if self.is_loaded:
            return "loaded"
        return "none" if not self._plan else "failed" if self.trouble else "unloaded"

    async def start(self, plan: Plan | None) -> None:
        self._choice = Choice(INITIAL_MODEL)
        if plan:
            await self._load(self._choice, plan)

    @contextlib.asynccontextmanager
    async def hold(self, choice: Choice | None = None) -> AsyncIterator[Served]:
        """Gives the chosen model, or else the present one, and keeps it loaded until the block ends."""
        async with self._taking_turn():
            failure = ""
            if choice and choice.name != self._choice.name:
                failure = await self._swap(choice)
            elif self._plan and not self.is_loaded and self.crashes.are_too_many:
                failure = self.trouble
            elif self._plan and not self.is_loaded:
                failure = await self._change_to(self._choice, self._plan)
            if failure:
                raise web.HTTPServiceUnavailable(text=failure)
            if not (self.current and self.is_loaded):
                raise web.HTTPServiceUnavailable(text=self.absence)
            served = self.current
            self._holders += 1
            self._unheld.clear()
        try:
            yield served
        finally:
            self._holders -= 1
            if not self._holders:
                self._unheld.set()
                self._restart_idle_timer()

    def swap(self, choice: Choice) -> asyncio.Task[str]:
        """The task gives why the swap failed, or "". Even the present choice is read and loaded again."""

        async def in_turn() -> str:
            try:
                async with self._taking_turn():
                    return await self._swap(choice)
            finally:
                self._swaps_asked -= 1

        self._swaps_asked += 1
        return self._spawn(in_turn())

    async def close(self) -> None:
        """Running replies end with their text so far."""
        self._is_closed = True
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._unload()

    @contextlib.asynccontextmanager
    async def _taking_turn(self) -> AsyncIterator[None]:
        async with self._turn:
            await self._settled()
            yield

    async def _settled(self) -> None:
        while self._change and not self._change.done():
            await asyncio.wait([self._change])

    async def _swap(self, choice: Choice) -> str:
        try:
            plan = await self._loader.prepare(choice)
        except KcppError as error:
            return self._failure(choice, error)
        if self._holders:
            self._note(f"Swapping to {choice.name} once the running replies have ended.")
        await self._unheld.wait()
        await self._settled()
        self.crashes.forgive()
        return await self._change_to(choice, plan)

    async def _change_to(self, choice: Choice, plan: Plan | None) -> str:
        if self._is_closed:
            return _STOPPING
        self._change = self._spawn(self._replace(choice, plan))
        await asyncio.wait([self._change])
        return _STOPPING if self._change.cancelled() else self._change.result()

    async def _replace(self, choice: Choice, plan: Plan | None) -> str:
        was_loaded = self.is_loaded
        await self._unload()
        try:
            if plan:
                await self._load(choice, plan)
            else:
                self._plan, self.current, self.trouble = None, None, ""
                self._note("No model is loaded.")
        except KcppError as error:
            failure = self._failure(choice, error)
            if plan is self._plan:
                self._fail_to_come_back(error, failure)
            if self._plan and was_loaded and plan is not self._plan:
                await self._replace(self._choice, self._plan)
            return failure
        finally:
            self.on_change()
        self._choice = choice
        return ""

    def _fail_to_come_back(self, error: KcppError, failure: str) -> None:
        self.trouble = failure
        if isinstance(error, LoadCrashedError):
            self.crashes.note(has_served=False, seconds_alive=0)
            if self.crashes.are_too_many:
                self._give_up(f"it was loading: {str(error).rstrip('.')}")

    def _give_up(self, cause: str) -> None:
        self.trouble = self.crashes.verdict(cause)
        self._note(f"{self.trouble}.")

    def _failure(self, choice: Choice, error: KcppError) -> str:
        self.failed_loads += 1
        failure = f"{choice.name} is not available: {error}"
        self._note(failure)
        return failure

    async def _load(self, choice: Choice, plan: Plan) -> None:
        self.current = await self._loader.open(plan)
        self.choices_by_id[self.current.model_id] = choice
        self._plan, self.is_loaded, self.trouble = plan, True, ""
        self.loads += 1
        self.current.model.expect_a_successor()
        self._spawn(self._watch(self.current.model))
        self._restart_idle_timer()

    async def _unload(self) -> None:
        self.is_loaded = False
        if self.current:
            await self.current.model.close()

    async def _watch(self, model: RemoteModel) -> None:
        opened = time.monotonic()
        cause = await model.wait_for_end()
        if self.is_loaded and self.current and self.current.model is model:
            self.is_loaded = False
            self.crashes.note(model.has_served, time.monotonic() - opened)
            self._change = self._spawn(self._recover(model, cause))

    async def _recover(self, crashed: RemoteModel, cause: str) -> str:
        assert self._plan
        try:
            if self.crashes.are_too_many:
                self._give_up(cause)
            else:
                self._note(f"{cause[0].upper()}{cause[1:]}. Loading it again.")
                await self._load(self._choice, self._plan)
        except KcppError as error:
            self._fail_to_come_back(error, self._failure(self._choice, error))
        finally:
            is_back = self.is_loaded and self.current
            crashed.be_succeeded_by(is_back.model if is_back else self.trouble or _STOPPING)
            self.on_change()
        return self.trouble

    def _restart_idle_timer(self) -> None:
        if self._idle_timer:
            self._idle_timer.cancel()
        if self._idle_seconds:
            loop = asyncio.get_running_loop()
            self._idle_timer = loop.call_later(self._idle_seconds, lambda: self._spawn(self._rest(self._idle_timer)))

    async def _rest(self, timer: asyncio.TimerHandle | None) -> None:
        async with self._taking_turn():
            if timer is self._idle_timer and self.is_loaded and not self._holders:
                await self._unload()
                self._note("Unloaded the idle model. The next request loads it again.")

    def _spawn(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task
