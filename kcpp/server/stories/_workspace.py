"""What the app's routes share: the database, the open tabs, and the replies under way.

A write and the event about it go together in a task of their own, so a client that leaves cannot part them.
"""

import asyncio
import contextlib
from collections.abc import Callable, Coroutine, Iterable
from typing import Any, TypeVar

from aiohttp import web

from kcpp._errors import KcppError
from kcpp._paths import data_folder
from kcpp.server.state import STATE
from kcpp.server.stories._caretaker import Caretaker
from kcpp.server.stories._hub import Hub
from kcpp.server.stories._reply import Reply
from kcpp.server.stories._writing import Writing
from kcpp.stories import replies
from kcpp.stories.changes import Changed
from kcpp.stories.database import Database, Db
from kcpp.stories.errors import DamagedError, StoreError
from kcpp.stories.reading import Json

Result = TypeVar("Result")

_SECONDS_BETWEEN_SAVES = 0.5
_SECONDS_BETWEEN_RETRIES = 2
_SECONDS_TO_WIND_DOWN = 5
_SECONDS_BETWEEN_LISTINGS = 3
_LISTED_FIELDS = {"title", "pinned", "character", "deleted"}


class Workspace:
    def __init__(self, app: web.Application) -> None:
        self.database = Database(data_folder() / "stories.sqlite")
        self.hub = Hub()
        self._state = app[STATE]
        self._replies: dict[tuple[str, str], Reply] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self.caretaker = Caretaker(self.database, self.hub, self._state.note)
        self._list_timer: asyncio.TimerHandle | None = None
        self._state.keeper.on_change = lambda: self.hub.tell({"type": "status"})

    def look_after(self) -> None:
        if self.caretaker.takes_a_round():
            self._spawn(self.caretaker.make_round())

    async def mend(self, damage: DamagedError) -> None:
        await asyncio.shield(self._spawn(self.caretaker.mend(damage)))

    async def write(self, work: Callable[[Db], Result], *events: Json) -> Result:
        async def write_and_tell() -> Result:
            result = await self.database.write(work)
            for event in events:
                self.hub.tell(event)
            return result

        return await asyncio.shield(self._spawn(write_and_tell()))

    async def change(self, work: Callable[[Db], Changed], address: str | None) -> Json:
        async def change_and_tell() -> Json:
            changed = await self.database.write(work)
            if changed.begun:
                self._begin(Writing(self._state, self.database, self.hub, changed.story.id, changed.begun), address)
            return self._tell(changed)

        return await asyncio.shield(self._spawn(change_and_tell()))

    def replies_in(self, story_id: str) -> dict[str, Reply]:
        return {node_id: reply for (story, node_id), reply in self._replies.items() if story == story_id}

    def bring_up_to_date(self, story_id: str, nodes: Iterable[Json]) -> None:
        """The database is a little behind a reply that is being written."""
        if writing := self.replies_in(story_id):
            for node in nodes:
                if reply := writing.get(node["id"]):
                    node |= {name: text for name in ("text", "reasoning") if (text := getattr(reply.node, name))}

    async def stop(self, writing: Iterable[Reply]) -> None:
        writing = list(writing)
        for reply in writing:
            reply.stop_asked.set()
        for reply in writing:
            await reply.settled.wait()

    async def wind_down(self) -> None:
        """The model has closed by now, which ends every reply."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_SECONDS_TO_WIND_DOWN)
        for task in self._tasks:
            task.cancel()
        self.hub.close()

    def _spawn(self, work: Coroutine[Any, Any, Result]) -> asyncio.Task[Result]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        """A refusal is no news if the client that it was for has left."""
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, KcppError):
            raise error

    def _tell(self, changed: Changed) -> Json:
        told = changed.as_json()
        self.bring_up_to_date(changed.story.id, told["nodes"])
        if changed.fields:
            self.hub.tell({"type": "changed"} | told, changed.story.id)
        if changed.fields.keys() & _LISTED_FIELDS:
            self.hub.tell({"type": "stories"})
        elif "updated" in changed.fields:
            self._tell_of_the_order()
        if changed.fields.get("deleted"):
            for reply in self.replies_in(changed.story.id).values():
                reply.stop_asked.set()
        return told

    def _tell_of_the_order(self) -> None:
        """Each pause in typing changes it, and has every tab fetch the whole list."""
        loop = asyncio.get_running_loop()
        last = self._list_timer.when() if self._list_timer else 0
        if last <= loop.time():
            self._list_timer = loop.call_at(
                max(loop.time(), last + _SECONDS_BETWEEN_LISTINGS), self.hub.tell, {"type": "stories"}
            )

    def _begin(self, writing: Writing, address: str | None) -> None:
        self._spawn(writing.run(address))
        for reply in writing.replies:
            self._replies[reply.story_id, reply.node.id] = reply
            self._spawn(self._keep_saving(reply))

    async def _keep_saving(self, reply: Reply) -> None:
        try:
            while True:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(_SECONDS_BETWEEN_SAVES):
                        await reply.ended.wait()
                try:
                    if reply.is_unsaved and await self._save(reply):
                        return
                except StoreError as error:
                    reply.is_unsaved = True
                    if isinstance(error, DamagedError):
                        await self.mend(error)
                    self.hub.tell({"type": "unsaved", "message": str(error)}, reply.story_id)
                    if reply.ended.is_set():
                        reply.settled.set()
                    await asyncio.sleep(_SECONDS_BETWEEN_RETRIES)
        finally:
            reply.stop_asked.set()
            reply.settled.set()
            if self._replies.get(key := (reply.story_id, reply.node.id)) is reply:
                del self._replies[key]

    async def _save(self, reply: Reply) -> bool:
        """Whether that was the last time."""
        is_last, tokens = reply.ended.is_set(), list(reply.unsaved_tokens)
        reply.is_unsaved = False
        changed = await self.database.write(replies.save, reply.story_id, reply.node.id, reply.written, tokens)
        del reply.unsaved_tokens[: len(tokens)]
        if not changed:  # another kcpp has taken the reply over, so the tabs must open the story anew
            self.hub.close(reply.story_id)
        elif is_last:
            self._tell(changed)
        return is_last or not changed


WORKSPACE = web.AppKey("workspace", Workspace)
