"""Tells each open tab what happens."""

import asyncio
import contextlib
from collections.abc import Iterator

from kcpp.stories.reading import Json

_MOST_UNREAD = 2000


class Listener:
    def __init__(self, story_id: str | None) -> None:
        self.story_id = story_id
        self.is_closed = False
        self._events: list[Json] = []
        self._woken = asyncio.Event()

    @property
    def has_news(self) -> bool:
        return bool(self._events)

    def tell(self, event: Json) -> None:
        """A tab that falls far behind is dropped. It comes back by itself, and starts from the story as it is then."""
        if len(self._events) >= _MOST_UNREAD:
            self._events, self.is_closed = [], True
        if not self.is_closed:
            self._events.append(event)
        self._woken.set()

    def close(self) -> None:
        self.is_closed = True
        self._woken.set()

    def forget_the_storys_events(self) -> None:
        self._events = [event for event in self._events if event["type"] not in ("changed", "text", "reading")]

    async def news(self) -> list[Json]:
        await self._woken.wait()
        self._woken.clear()
        events, self._events = self._events, []
        return events


class Hub:
    def __init__(self) -> None:
        self._listeners: set[Listener] = set()

    @contextlib.contextmanager
    def listening(self, story_id: str | None) -> Iterator[Listener]:
        self._listeners.add(listener := Listener(story_id))
        try:
            yield listener
        finally:
            self._listeners.remove(listener)

    def tell(self, event: Json, story_id: str | None = None) -> None:
        """With no story, everyone."""
        for listener in self._listeners:
            if story_id in (None, listener.story_id):
                listener.tell(event)

    def close(self, story_id: str | None = None) -> None:
        for listener in self._listeners:
            if story_id in (None, listener.story_id):
                listener.close()
