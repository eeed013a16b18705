"""Makes the engine's request from a story, with the server's model, flags and defaults."""

from dataclasses import dataclass, field, replace
from weakref import WeakKeyDictionary

from kcpp._errors import RequestError
from kcpp.dialect.chat_fields import effort_variables
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.remote import RemoteModel
from kcpp.engine.values import Chat, Request
from kcpp.server.instruct import formatted, formatted_chat
from kcpp.server.state import Served
from kcpp.stories import files
from kcpp.stories.database import Database
from kcpp.stories.prompt.assembly import Assembled, Material, Target, assemble
from kcpp.stories.prompt.chat_history import Attachments
from kcpp.stories.prompt.counter import Counter
from kcpp.stories.reading import Json
from kcpp.stories.records import Node

_ALTERNATIVES = 8
_NEXT_ACTION = "\n>"


@dataclass
class ModelNotes:
    """What has been learnt about a loaded model."""

    counts: dict[int, int] = field(default_factory=dict)
    last_read: dict[str, list[int]] = field(default_factory=dict)  # by story: its last prompt with the reply


_NOTES: WeakKeyDictionary[RemoteModel, ModelNotes] = WeakKeyDictionary()


def notes_on(served: Served) -> ModelNotes:
    return _NOTES.setdefault(served.model, ModelNotes())


def counter_for(served: Served) -> Counter:
    return Counter(served.model, notes_on(served).counts)


@dataclass(frozen=True)
class Prepared:
    request: Request
    assembled: Assembled
    target: Target

    def check_length(self) -> None:
        tokens, context = len(self.assembled.tokens) + self.assembled.suffix_tokens, self.target.context
        if tokens > context - min(self.target.max_length, context // 16):
            raise RequestError(
                f"The newest text, with the character, memory and lore, takes {tokens:,} tokens, which leaves no room "
                f"for a reply in a context of {context:,}. Shorten it, or start kcpp with a larger --contextsize"
            )


async def prepare(served: Served, database: Database, material: Material, reply: Node, replies: int = 1) -> Prepared:
    story, info = material.story, served.info
    body = {"adapter": story.template, "replace_instruct_placeholders": False}
    settings = _settings_of(served, material)
    if story.kind == "chat" or story.instruct:
        _, settings = await formatted(served, body, Chat([]), settings)
    if "max_length" not in settings.model_fields_set:
        settings = settings.model_copy(update={"max_length": info.context_size})
    settings = served.defaults.enforced(settings)
    variables = effort_variables(settings.reasoning_effort)
    variables |= {} if story.thinking is None else {"enable_thinking": story.thinking}

    async def dress(chat: Chat) -> Chat:
        return formatted_chat(served, body, replace(chat, template_variables=variables))

    media_kinds = ["image"] * info.vision + ["audio"] * info.audio
    attachments = Attachments(lambda file_id: database.read(files.get, file_id), media_kinds)
    context = min(settings.max_context_length or info.context_size, info.context_size)
    target = Target(counter_for(served), context, settings.max_length, info.can_shift, dress, attachments)
    assembled = await assemble(material, reply, target)
    pinned = assembled.draft.pinned
    own = {"suffix": assembled.suffix, "n_keep": await target.counter.count(pinned) if pinned else 0}
    request = served.defaults.request(assembled.draft.prompt, settings.model_copy(update=own))
    settings = request.settings.model_copy(update={"n": replies})
    return Prepared(replace(request, settings=settings, explain=story.scores), assembled, target)


def _settings_of(served: Served, material: Material) -> GenerationSettings:
    story, bans = material.story, list(material.story.bans)
    given: Json = {} if story.kind == "chat" else {"min_tokens": 1}  # a text that looks finished still goes on
    for item in material.items.values():
        given |= item.data["sampler"] if item.kind == "preset" else {}
        bans += item.data["phrases"] if item.kind == "ban_list" else []
    given |= story.sampler | {"memory": "", "echo": False, "context_overflow": "trim", "cache_key": f"story {story.id}"}
    given["banned_tokens"] = [*bans, *served.defaults.settings.banned_tokens]
    if story.scores:
        given |= {"top_logprobs": _ALTERNATIVES, "post_sampling_probs": False}
    if story.thinking is False:  # for the templates that have no switch
        given["reasoning_budget"] = 0
    settings = GenerationSettings.parse(given, served.defaults.settings)
    if story.kind == "adventure":
        return settings.model_copy(update={"stop_sequence": [*settings.stop_sequence, _NEXT_ACTION]})
    return settings
