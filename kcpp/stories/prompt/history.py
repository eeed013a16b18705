"""What the two kinds of history, a chat's and a story's, have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from kcpp.engine.values import Chat
from kcpp.stories.prompt.parts import Insert, Part
from kcpp.stories.reading import Json


@dataclass(frozen=True)
class Draft:
    prompt: str | Chat
    parts: list[Part]  # in the order that the prompt has them
    pinned: str = ""  # the start of a plain prompt, which stays when a reply fills the context


class History(ABC):
    """A row of pieces, of which a prompt keeps the newest."""

    lore_depth: int  # where entries go that come and go with their keys
    recent: Sequence[str]  # the messages or paragraphs, for finding keys in
    suffix = ""  # for a model that fills in the middle

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    async def sizes_of(self, indices: range) -> list[int]:
        """In tokens, roughly."""

    @abstractmethod
    async def draft(self, head: Sequence[Part], inserts: Sequence[Insert], start: int) -> Draft: ...

    @abstractmethod
    def mark(self, start: int) -> Json:
        """Names a piece in a way that outlasts edits elsewhere."""

    @abstractmethod
    def index_of(self, mark: Json) -> int | None: ...

    @abstractmethod
    def oldest(self, start: int) -> Json: ...

    def good_start(self, start: int) -> int:
        return start
