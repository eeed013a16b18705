"""A story's or an adventure's text in a prompt."""

import re
from collections.abc import Sequence
from dataclasses import replace

from kcpp.engine.values import Chat
from kcpp.stories.prompt.counter import Counter
from kcpp.stories.prompt.history import Draft, History
from kcpp.stories.prompt.parts import Insert, Part
from kcpp.stories.reading import Json
from kcpp.stories.records import Story
from kcpp.stories.tree import units

# A line with the blank ones after it, or else some sentences, some words or some characters of a long one.
_PIECE = re.compile(r".{0,300}(?:\n{1,300}|\Z)|.{0,299}(?:[.!?]\S? |[。！？])|.{0,299} |.{1,300}")
_PARAGRAPH = re.compile(r"^.*\S.*", re.MULTILINE)
_MOST_CHARACTERS_A_TOKEN = 12
_MARK_LENGTH = 80
_REQUEST = {
    "story": "Write the story. Keep to its style, and give only its text.",
    "adventure": "Narrate the adventure. Give only its text.",
}


class StoryHistory(History):
    lore_depth = 3

    def __init__(self, story: Story, text: str, after: str, counter: Counter, context: int) -> None:
        """The model goes on from `text`. `after` follows the place where it writes."""
        self._story, self._text, self._counter = story, text, counter
        self.recent = _PARAGRAPH.findall(text)
        self.suffix = after if story.fill_in and not story.instruct else ""
        # From a line's start, so that the pieces have the same bounds as the text grows.
        reach = text.rfind("\n", 0, max(len(text) - _MOST_CHARACTERS_A_TOKEN * context, 0)) + 1
        self._pieces = [piece for piece in _PIECE.finditer(text, reach) if piece[0]]

    def __len__(self) -> int:
        return len(self._pieces)

    async def sizes_of(self, indices: range) -> list[int]:
        return await self._counter.counts([self._pieces[index][0] for index in indices])

    async def draft(self, head: Sequence[Part], inserts: Sequence[Insert], start: int) -> Draft:
        body = _with_inserts(self._text[self._offset(start) :], inserts)
        text = "".join(part.text for part in body)
        if not self._story.instruct:
            pinned = [replace(part, text=part.text + "\n\n") for part in head]
            opening = "".join(part.text for part in pinned)
            return Draft(opening + text, [*pinned, *body], opening)
        request = Part("instructions", "Request", _REQUEST[self._story.kind])
        turns = {"system": "\n\n".join(part.text for part in head), "user": request.text, "assistant": text}
        chat = Chat([{"role": role, "content": content} for role, content in turns.items() if content])
        return Draft(chat, [*head, request, *body])

    def _offset(self, start: int) -> int:
        return self._pieces[start].start() if start < len(self) else len(self._text)

    def mark(self, start: int) -> Json:
        offset = self._offset(start)
        return {"offset": offset, "text": self._text[offset : offset + _MARK_LENGTH]} if offset else {}

    def index_of(self, mark: Json) -> int | None:
        if "text" not in mark:
            return None
        alike = (index for index in range(len(self)) if self._text.startswith(mark["text"], self._offset(index)))
        return min(alike, key=lambda index: abs(self._offset(index) - mark["offset"]), default=None)

    def oldest(self, start: int) -> Json:
        offset = units(self._text[: self._offset(start)])
        return {"node": None, "offset": offset, "dropped": offset}


def _with_inserts(text: str, inserts: Sequence[Insert]) -> list[Part]:
    starts = [paragraph.start() for paragraph in _PARAGRAPH.finditer(text)]
    parts, done = [], 0
    for insert in sorted(inserts, key=lambda insert: -insert.depth):
        place = len(text) if not insert.depth else starts[-insert.depth] if insert.depth < len(starts) else 0
        opening = "\n" if place > done and text[place - 1] != "\n" else ""
        inserted = replace(insert.part, text=f"{opening}[{insert.part.text}]\n")
        parts += [Part("history", "Story", text[done:place]), inserted]
        done = place
    return [part for part in (*parts, Part("history", "Story", text[done:])) if part.text]
