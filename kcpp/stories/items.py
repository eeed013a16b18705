"""What the library holds: characters, personas, lorebooks, presets and ban lists."""

import time
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from kcpp._errors import RequestError
from kcpp._settings import FailsFast
from kcpp.stories.reading import Json, parse
from kcpp.stories.records import Bans, Count, Id, Sampler, Strict, new_id

ItemKind = Literal["character", "persona", "lorebook", "preset", "ban_list"]


class Lenient(FailsFast, BaseModel):
    """Keeps the keys that it does not know, so that what another program wrote can go back to it."""

    model_config = ConfigDict(extra="allow", allow_inf_nan=False)


class Entry(Lenient):
    name: str = ""
    content: str = ""
    keys: list[str] = []
    secondary_keys: list[str] = []
    logic: Literal["any", "all", "none", "not_all"] = "any"
    veto_keys: list[str] = []
    constant: bool = False
    enabled: bool = True
    order: int | float = 100
    position: Literal["before_character", "after_character", "depth"] = "after_character"
    depth: Count = 4
    scan_depth: Count | None = None
    case_sensitive: bool = False
    whole_words: bool = False
    probability: Annotated[int | float, Field(ge=0, le=100)] = 100


class Lorebook(Lenient):
    description: str = ""
    entries: list[Entry] = []
    token_budget: Count | None = None
    scan_depth: Count | None = None
    recursive: bool = False


class Character(Lenient):
    description: str = ""
    personality: str = ""
    scenario: str = ""
    first_mes: str = ""
    alternate_greetings: list[str] = []
    mes_example: str = ""
    system_prompt: str = ""
    post_history_instructions: str = ""
    creator_notes: str = ""
    creator: str = ""
    character_version: str = ""
    tags: list[str] = []
    nickname: str = ""
    extensions: Json = {}
    book: Lorebook | None = None


class Persona(Strict):
    description: str = ""


class Preset(Strict):
    description: str = ""
    sampler: Sampler = {}  # noqa: RUF012


class BanList(Strict):
    phrases: Bans = []  # noqa: RUF012


_DATA: dict[ItemKind, type[BaseModel]] = {
    "character": Character,
    "persona": Persona,
    "lorebook": Lorebook,
    "preset": Preset,
    "ban_list": BanList,
}
_SUMMARY_LENGTH = 140
BUILT_IN_PREFIX = "builtin-"


class ItemContent(Strict):
    kind: ItemKind
    name: str = Field(max_length=500)
    avatar: Id | None = None
    data: Json = {}  # noqa: RUF012

    @model_validator(mode="after")
    def _fill_in_data(self) -> Self:
        try:
            self.data = parse(_DATA[self.kind], self.data).model_dump()
        except RequestError as error:
            raise ValueError(f"data.{error}") from None
        return self

    def has_content_of(self, other: "ItemContent") -> bool:
        return all(getattr(self, name) == getattr(other, name) for name in ItemContent.model_fields)

    @property
    def summary(self) -> str:
        if self.kind in ("lorebook", "ban_list"):
            name, one = ("entries", "entry") if self.kind == "lorebook" else ("phrases", "phrase")
            count = len(self.data[name])
            return f"{count:,} {one if count == 1 else name}"
        text = self.data.get("creator_notes") or self.data["description"]
        return " ".join(text.replace("{{char}}", self.name).split())[:_SUMMARY_LENGTH]


class Item(ItemContent):
    id: Id = Field(default_factory=new_id)
    rev: Count = 1
    updated: float = Field(default_factory=time.time)
    deleted: bool = False

    def as_summary(self) -> Json:
        facts = self.model_dump(include={"id", "kind", "name", "avatar", "rev", "updated"})
        return facts | {"summary": self.summary, "built_in": self.id.startswith(BUILT_IN_PREFIX)}

    def as_json(self) -> Json:
        return self.as_summary() | {"deleted": self.deleted, "data": self.data}


class ItemChange(ItemContent):
    client: Id
    rev: Count = 0
