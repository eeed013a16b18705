"""A chat's messages in a prompt."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace

from kcpp.engine import media
from kcpp.engine.values import Chat
from kcpp.stories.files import File
from kcpp.stories.prompt.counter import Counter
from kcpp.stories.prompt.history import Draft, History
from kcpp.stories.prompt.parts import Insert, Part
from kcpp.stories.reading import Json
from kcpp.stories.records import NewNode

_TOKENS_AROUND_A_MESSAGE = 5


@dataclass(frozen=True)
class Attachments:
    load: Callable[[str], Awaitable[File]]
    media_kinds: Sequence[str]  # that the model takes

    async def text_of(self, file_id: str) -> str:
        file = await self.load(file_id)
        if file.kind == "text":
            return f'<file name="{file.name}">\n{file.data.decode().rstrip()}\n</file>'
        if file.kind in self.media_kinds:
            return media.inline(file.data)
        return f"[The {file.kind} file {file.name} is attached, but this model cannot take it in.]"


class ChatHistory(History):
    lore_depth = 1

    def __init__(
        self, messages: Sequence[NewNode], reply: NewNode | None, counter: Counter, attachments: Attachments
    ) -> None:
        """The model goes on from what `reply` holds."""
        self._messages = [node for node in messages if node.text.strip() or node.files]
        self._reply, self._counter, self._attachments = reply, counter, attachments
        self._contents: dict[int, str] = {}
        self.recent = [node.text for node in self._messages]

    def __len__(self) -> int:
        return len(self._messages)

    async def sizes_of(self, indices: range) -> list[int]:
        contents = await asyncio.gather(*map(self._content_at, indices))
        return [count + _TOKENS_AROUND_A_MESSAGE for count in await self._counter.counts(contents)]

    async def _content_at(self, index: int) -> str:
        if index not in self._contents:
            node = self._messages[index]
            text = f"{node.name}: {node.text}" if node.name else node.text
            attached = [await self._attachments.text_of(each) for each in node.files]
            self._contents[index] = "\n\n".join(filter(None, [*attached, text]))
        return self._contents[index]

    async def draft(self, head: Sequence[Part], inserts: Sequence[Insert], start: int) -> Draft:
        turns: list[tuple[str, list[Part]]] = [
            (self._messages[index].role, [Part("history", "Messages", await self._content_at(index))])
            for index in range(start, len(self))
        ]
        places: dict[int, list[Part]] = {}
        for insert in inserts:
            part = replace(insert.part, text=f"[{insert.part.text}]")
            places.setdefault(max(len(turns) - insert.depth, 0), []).append(part)
        for place in sorted(places, reverse=True):
            _insert(turns, place, places[place])
        turns = [("system", list(head))] * bool(head) + turns
        messages = [{"role": role, "content": "\n\n".join(part.text for part in parts)} for role, parts in turns]
        messages = messages or [{"role": "user", "content": ""}]
        parts = [part for _, parts in turns for part in parts]
        if not (reply := self._reply) or not (reply.text or reply.reasoning):
            return Draft(Chat(messages, continue_assistant_turn=False), parts)
        thinking = {"reasoning_content": reply.reasoning} if reply.reasoning else {}
        messages.append({"role": "assistant", "content": reply.text} | thinking)
        return Draft(Chat(messages), [*parts, Part("history", "Messages", reply.text)])

    def mark(self, start: int) -> Json:
        return {"node": self._messages[start].id} if start else {}

    def index_of(self, mark: Json) -> int | None:
        return next((index for index, node in enumerate(self._messages) if node.id == mark.get("node")), None)

    def oldest(self, start: int) -> Json:
        return {"node": self._messages[start].id if self._messages else None, "offset": 0, "dropped": start}

    def good_start(self, start: int) -> int:
        """Many templates want a user's message first."""
        asked = (index for index in range(start, len(self)) if self._messages[index].role == "user")
        return next(asked, start) if start else 0


def _insert(turns: list[tuple[str, list[Part]]], place: int, parts: list[Part]) -> None:
    """Into a user's message. Templates refuse a system message this late, or move it to the top, ahead of the cache."""
    if place < len(turns) and turns[place][0] == "user":
        turns[place][1][:0] = parts
    elif place and turns[place - 1][0] == "user":
        turns[place - 1][1].extend(parts)
    else:
        turns.insert(place, ("user", parts))
