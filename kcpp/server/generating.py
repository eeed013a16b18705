"""What every dialect does around a generation: start it, track it, and cancel it when the client leaves."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import replace
from typing import Annotated, Literal

from aiohttp import web

from kcpp._errors import RequestError
from kcpp._settings import Flag, Settings
from kcpp.dialect.chat_fields import effort_variables
from kcpp.dialect.media import for_model, with_media
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.media import has_media
from kcpp.engine.values import Chat, Prompt
from kcpp.server.bodies import Body, Keyed, settings_in
from kcpp.server.borrowed_fields import BorrowedFields
from kcpp.server.choices import Choices
from kcpp.server.instruct import formatted, formatted_chat
from kcpp.server.state import STATE, Served, give_model_back, use_model

_MOST_REPLIES = 256


class OverflowFlags(Settings):
    contextoverflow: Annotated[Literal["auto", "trim", "error"], Flag("--contextoverflow", "generation", "MODE")] = (
        "auto"
    )
    """What a prompt that is too long gets: trim, error, or auto (the default), an error only for chats with tools."""


@contextlib.asynccontextmanager
async def generating(
    request: web.Request, body: Body, *prompts: Prompt, open_ended: bool = False
) -> AsyncIterator[Choices]:
    """Any refusal comes on entry. A closed connection cancels the generation.

    An `open_ended` reply may be as long as the context, if neither the request nor a flag gives it a length.
    """
    state = request.app[STATE]
    with state.jobs.track(Keyed.parse(body).genkey, request.remote) as job:
        served = await use_model(request, body, queued=True)
        given = _keyed_by_address(settings_in(body, served.defaults.settings), request.remote)
        if len(prompts) * given.n > _MOST_REPLIES:
            raise RequestError(f"asks for more than {_MOST_REPLIES} replies in all; send fewer at a time", "prompt")
        if len(prompts) > 1 and (body.get("images") or body.get("audio") or given.memory):
            _require_room_for_copies(request, body, len(prompts))
        prepared = [await _prepare(served, body, prompt, given, open_ended) for prompt in prompts]
        settings = prepared[0][1]
        echoes = [await _echo(served, prompt) if settings.echo else "" for prompt in prompts]
        grammar_prefix = state.grammars.prefix_for(request.remote, settings)
        async with contextlib.AsyncExitStack() as stack:
            generations = []
            for each in prepared:
                generation = served.model.generate(served.defaults.request(*each, grammar_prefix))
                generations.append(await stack.enter_async_context(generation))
                job.on_abort(generations[-1].cancel)
            choices = Choices(served, settings, generations, echoes, job)
            stack.callback(choices.close)
            stack.callback(asyncio.create_task(_give_back_when_written(request, choices)).cancel)
            try:
                yield choices
            finally:
                produced = "" if choices.has_failed else grammar_prefix + job.text
                state.grammars.note(request.remote, settings, produced)


def _require_room_for_copies(request: web.Request, body: Body, prompts: int) -> None:
    shared = len(json.dumps([body.get(name) for name in ("images", "audio", "memory")]))
    if prompts * shared > request.client_max_size:
        raise RequestError("with the files and memory for each, is more than --maxrequestsize; send fewer", "prompt")


async def _give_back_when_written(request: web.Request, choices: Choices) -> None:
    await choices.written()
    await give_model_back(request)


async def count_tokens(request: web.Request, body: Body, chat: Chat) -> int:
    served = await use_model(request, body)
    chat = _with_default_effort(served, body, formatted_chat(served, body, chat))
    return len(await served.model.tokenize_chat(for_model(chat, served.info)))


def _with_default_effort(served: Served, body: Body, chat: Chat) -> Chat:
    if body.get("reasoning_effort") is not None:
        return chat
    variables = effort_variables(served.defaults.settings.reasoning_effort)
    return replace(chat, template_variables=variables | dict(chat.template_variables))


async def _prepare(
    served: Served, body: Body, prompt: Prompt, settings: GenerationSettings, open_ended: bool
) -> tuple[Prompt, GenerationSettings]:
    if body.get("tools") and not isinstance(prompt, Chat):
        raise RequestError("is for chats, not for plain prompts", "tools")
    prompt, settings = await formatted(served, body, prompt, settings)
    prompt, memory = with_media(body, prompt, settings.memory, served.info)
    settings = settings.model_copy(update={"memory": memory})
    if isinstance(prompt, Chat):
        prompt = _with_default_effort(served, body, prompt)
    elif isinstance(prompt, str) and not _wants_bos(body):
        if has_media(prompt):
            raise RequestError("cannot be off for a prompt that has images or audio inside it", "add_bos_token")
        prompt = await served.model.tokenize(prompt)
    fallbacks: dict[str, object] = {"context_overflow": served.flags[OverflowFlags].contextoverflow}
    if open_ended:
        fallbacks["max_length"] = served.info.context_size
    unset = {name: fallbacks[name] for name in fallbacks.keys() - settings.model_fields_set}
    return prompt, served.defaults.enforced(settings.model_copy(update=unset))


def _wants_bos(body: Body) -> bool:
    return BorrowedFields.parse({"add_bos_token": body.get("add_bos_token")}).add_bos_token


def _keyed_by_address(settings: GenerationSettings, address: str | None) -> GenerationSettings:
    """A client on this computer may come by either of the loopback addresses."""
    if address in (None, "127.0.0.1", "::1"):
        return settings
    return settings.model_copy(update={"cache_key": f"{address} {settings.cache_key}"})


async def _echo(served: Served, prompt: Prompt) -> str:
    if isinstance(prompt, Chat):
        raise RequestError("is for plain prompts, not for chats", "echo")
    return prompt if isinstance(prompt, str) else await served.model.detokenize(prompt, render_special=True)
