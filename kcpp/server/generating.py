"""What every dialect does around a generation: start it, track it, and cancel it when the client leaves."""

import contextlib
from collections.abc import AsyncIterator
from typing import Annotated, Literal

from aiohttp import web

from kcpp._errors import RequestError
from kcpp._settings import Flag, Settings
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Chat, Prompt
from kcpp.server.bodies import Body, Keyed, settings_in
from kcpp.server.choices import Choices
from kcpp.server.instruct import formatted
from kcpp.server.state import STATE, Served, use_model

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

    An `open_ended` reply may fill the context, if neither the request nor a flag gives it a length.
    """
    state = request.app[STATE]
    with state.jobs.track(Keyed.parse(body).genkey, request.remote) as job:
        served = await use_model(request, body, queued=True)
        settings = _settings(served, body, open_ended)
        if len(prompts) * settings.n > _MOST_REPLIES:
            raise RequestError(f"asks for more than {_MOST_REPLIES} replies in all; send fewer at a time", "prompt")
        echoes = [await _echo(served, prompt) if settings.echo else "" for prompt in prompts]
        grammar_prefix = state.grammars.prefix_for(request.remote, settings)
        async with contextlib.AsyncExitStack() as stack:
            generations = []
            for prompt in prompts:
                wanted = served.defaults.request(*await formatted(served, body, prompt, settings), grammar_prefix)
                generations.append(await stack.enter_async_context(served.model.generate(wanted)))
                job.on_abort(generations[-1].cancel)
            choices = Choices(served, settings, generations, echoes, job)
            stack.callback(choices.close)
            try:
                yield choices
            finally:
                produced = "" if choices.has_failed else grammar_prefix + job.text
                state.grammars.note(request.remote, settings, produced)


def _settings(served: Served, body: Body, open_ended: bool) -> GenerationSettings:
    settings = settings_in(body, served.defaults.settings)
    fallbacks: dict[str, object] = {"context_overflow": served.flags[OverflowFlags].contextoverflow}
    if open_ended:
        fallbacks["max_length"] = served.info.context_size
    return settings.model_copy(update={name: fallbacks[name] for name in fallbacks.keys() - settings.model_fields_set})


async def _echo(served: Served, prompt: Prompt) -> str:
    if isinstance(prompt, Chat):
        raise RequestError("is for plain prompts, not for chats", "echo")
    return prompt if isinstance(prompt, str) else await served.model.detokenize(prompt, render_special=True)
