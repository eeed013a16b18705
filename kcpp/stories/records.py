"""A story, its nodes, and a change to them."""

import secrets
import time
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, ConfigDict, Field

from kcpp._errors import RequestError
from kcpp._settings import FailsFast
from kcpp.engine.bans import ban_entries
from kcpp.engine.generation_settings import GenerationSettings, ScoreSettings
from kcpp.stories.reading import Json

Id = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Count = Annotated[int, Field(ge=0, lt=1 << 31)]
Time = Annotated[float, Field(ge=0, le=1e11)]
Kind = Literal["chat", "story", "adventure"]
Role = Literal["user", "assistant", "system"]
Status = Literal["", "writing", "unfinished", "stopped", "length", "error"]

MOST_SWIPES = 8
PROSE_DEFAULTS: Json = {"scores": True, "sampler": {"max_length": 200}}
# These follow from a story's other fields, or would make its prompt differ from the one that it shows.
_NOT_A_STORYS = {"n", "memory", "n_keep", "suffix", "cache_key", "context_overflow", "banned_tokens"}
_NOT_A_STORYS |= {"grammar_retain_state", *ScoreSettings.model_fields}
SAMPLER_NAMES = frozenset(GenerationSettings.model_fields.keys() - _NOT_A_STORYS)


def new_id() -> str:
    return secrets.token_hex(8)


def _checked_sampler(given: Json) -> Json:
    if unknown := given.keys() - SAMPLER_NAMES:
        raise ValueError(f"has no setting {min(unknown)}")
    try:
        GenerationSettings.parse(given)
    except RequestError as error:
        raise ValueError(str(error)) from None
    return {name: value for name, value in given.items() if value is not None}


def _checked_bans(given: list[Any]) -> list[Any]:
    ban_entries(given)
    return given


Sampler = Annotated[Json, AfterValidator(_checked_sampler)]
Bans = Annotated[list[Any], AfterValidator(_checked_bans)]


class Strict(FailsFast, BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class StoryFields(Strict):
    """What a client may set. Each field is written whole, and conflicts on its own."""

    title: str = Field("", max_length=500)
    leaf: Id | None = None
    deleted: bool = False
    pinned: bool = False
    draft: str = ""
    draft_files: list[Id] = []
    system_prompt: str = ""
    memory: str = ""
    note: str = ""
    note_depth: Count = 2
    character: Id | None = None
    persona: Id | None = None
    lorebooks: list[Id] = []
    ban_lists: list[Id] = []
    bans: Bans = []
    preset: Id | None = None
    sampler: Sampler = {}
    thinking: bool | None = None
    template: str = ""
    instruct: bool = False
    fill_in: bool = False
    lore_budget: Count = 0
    lore_scan_depth: Count = 4
    lore_place: Literal["end", "as_written"] = "end"
    scores: bool = False
    ui: Json = {}

    @property
    def item_ids(self) -> list[str]:
        return [each for each in (self.character, self.persona, self.preset, *self.lorebooks, *self.ban_lists) if each]


class Story(StoryFields):
    id: Id = Field(default_factory=new_id)
    kind: Kind
    rev: Count = 1
    created: Time = Field(default_factory=time.time)
    updated: Time = Field(default_factory=time.time)


class NewNode(Strict):
    """In a chat, a message. Otherwise `text` replaces `remove` UTF-16 units of its parent's text, from `at` on."""

    id: Id
    parent: Id | None
    role: Role
    text: str
    at: Count | None = None  # None is the end
    remove: Count = 0
    files: list[Id] = Field(default_factory=list)
    reasoning: str = ""
    name: str = ""


class Node(NewNode):
    created: Time
    status: Status = ""
    error: str = ""
    hidden: bool = False
    removed: bool = False
    earlier: list[str] = Field(default_factory=list)
    scored: bool = False
    stats: Json | None = None

    def as_json(self) -> Json:
        return {name: value for name, value in vars(self).items() if _is_given(name, value)}


def _is_given(name: str, value: Any) -> bool:
    return bool(value) or name in ("parent", "text", "created") or (name == "at" and value is not None)


class NodeUpdate(Strict):
    id: Id
    text: str | None = None
    hidden: bool | None = None
    removed: bool | None = None


class Change(Strict):
    """`rev` is the newest revision that `client` has seen."""

    client: Id
    rev: Count = 0
    set: StoryFields = Field(default_factory=StoryFields)
    add: list[NewNode] = []
    update: list[NodeUpdate] = []


class Generate(Change):
    replies: list[Id] = Field([], max_length=MOST_SWIPES)
    parent: Id | None = None
    text: str = ""
    scores_from: Id | None = None
    at: Count | None = None
    remove: Count = 0
    continued: Id | None = Field(None, alias="continue")
    length: Count | None = None
