"""Applies the instruct format to a request."""

from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.remote import RemoteModel
from kcpp.engine.values import Chat, Prompt
from kcpp.server.bodies import Body
from kcpp.server.instruct._adapter import Adapter, Tags
from kcpp.server.instruct._built_in import ALPACA, BUILT_IN, built_in
from kcpp.server.instruct._flags import InstructFlags
from kcpp.server.instruct._placeholders import has_placeholders, replace_in_stops, replace_placeholders
from kcpp.server.instruct._template_tags import tags_in_template
from kcpp.server.state import Served

_TEMPLATE_TAGS: WeakKeyDictionary[RemoteModel, Tags] = WeakKeyDictionary()
_MOST_TAG_CHARACTERS = 1 << 20


class AdapterField(Settings):
    adapter: dict[str, Any] | str = ""
    """A chat adapter, or the name of a built-in one. It formats this chat in place of the model's template."""


class PlaceholderField(Settings):
    replace_instruct_placeholders: bool = True
    """Turn `{{[INPUT]}}` and its like, in the prompt, the memory and the stop strings, into the model's tags."""


def template_of(served: Served) -> str:
    return served.flags[InstructFlags].template or served.info.chat_template


async def try_template(served: Served) -> None:
    """Only the engine can judge Jinja. A bad --jinjatemplate would otherwise fail every chat."""
    if served.flags[InstructFlags].template:
        await served.model.render_chat(_with_format(served, Chat([{"role": "user", "content": "Hello"}]), None))


def has_a_format(served: Served) -> bool:
    return bool(template_of(served) or _configured_adapter(served))


def formatted_chat(served: Served, body: Body, chat: Chat) -> Chat:
    return _with_format(served, chat, _adapter_for(served, body, chat))


async def formatted(
    served: Served, body: Body, prompt: Prompt, settings: GenerationSettings
) -> tuple[Prompt, GenerationSettings]:
    is_chat = isinstance(prompt, Chat)
    if source := _requested_adapter(body) or _configured_adapter(served):
        settings = source.fill_in(settings, is_chat)
    if isinstance(prompt, Chat):
        adapter = _adapter_for(served, body, prompt)
        prompt = _with_format(served, prompt, adapter)
        if adapter:
            # Tags of plain text have no end token that would stop the model from writing the next turn too.
            stops = filter(None, (adapter.tags.user_start.strip(), adapter.tags.assistant_start.strip()))
            settings = settings.model_copy(update={"stop_sequence": [*settings.stop_sequence, *stops]})

    text = prompt if isinstance(prompt, str) else ""
    is_wanted = PlaceholderField.parse(body).replace_instruct_placeholders
    if is_wanted and has_placeholders(text, settings.memory, *settings.stop_sequence):
        tags = await _placeholder_tags(served)
        memory, text = replace_placeholders(settings.memory, text, tags)
        prompt = text if isinstance(prompt, str) else prompt
        settings = settings.model_copy(
            update={"memory": memory, "stop_sequence": replace_in_stops(settings.stop_sequence, tags)}
        )
    return prompt, settings


def _requested_adapter(body: Body) -> Adapter | None:
    if (given := body.get("adapter")) in (None, "", [], {}):
        return None
    if not isinstance(given, str):
        try:
            return Adapter.parse(given)
        except RequestError as error:
            raise RequestError(error.problem, ".".join(filter(None, ["adapter", error.field]))) from None
    if adapter := built_in(given):
        return adapter
    raise RequestError(f"should be an object, or one of {', '.join(BUILT_IN)}", "adapter")


def _configured_adapter(served: Served) -> Adapter | None:
    candidates = served.flags[InstructFlags].adapters
    fitting = (each.adapter for each in candidates if all(text in template_of(served) for text in each.search))
    return next(fitting, None)


def _adapter_for(served: Served, body: Body, chat: Chat) -> Adapter | None:
    if requested := _requested_adapter(body):
        # Tags repeat for each message, so a small request could otherwise make a prompt of gigabytes.
        if sum(requested.tags.length_around(each["role"]) for each in chat.messages) > _MOST_TAG_CHARACTERS:
            raise RequestError(f"its tags would add more than {_MOST_TAG_CHARACTERS:,} characters in all", "adapter")
        return requested
    names_a_template = chat.template_name or chat.template_source
    if names_a_template or served.flags[InstructFlags].prefers_jinja(has_tools=bool(chat.tools)):
        return None
    return _configured_adapter(served)


def _with_format(served: Served, chat: Chat, adapter: Adapter | None) -> Chat:
    if adapter:
        return replace(chat, template_source=adapter.tags.as_jinja(), template_name="")
    flags = served.flags[InstructFlags]
    return replace(
        chat,
        template_source=chat.template_source or ("" if chat.template_name else flags.template),
        template_variables={**flags.variables, **chat.template_variables},
    )


async def _placeholder_tags(served: Served) -> Tags:
    if adapter := _configured_adapter(served):
        return adapter.tags
    if not template_of(served):
        return ALPACA.tags
    if served.model not in _TEMPLATE_TAGS:
        try:
            found = await tags_in_template(served.model.render_chat, _with_format(served, Chat([]), None))
        except RequestError as error:
            advice = "Name a format with --chatcompletionsadapter"
            raise RequestError(f"its placeholders have no tags ({error}). {advice}", "prompt") from None
        _TEMPLATE_TAGS[served.model] = found
    return _TEMPLATE_TAGS[served.model]
