"""Finds a Jinja template's tags by rendering a few short chats, so placeholders work on models that no list knows."""

import re
from collections.abc import Awaitable, Callable
from dataclasses import replace
from itertools import takewhile

from kcpp._errors import RequestError
from kcpp.engine.values import Chat
from kcpp.server.instruct._adapter import Tags

_MARK = "kcppTurnText"
_UNIT = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|.", re.DOTALL)


def _common_start(one: str, other: str) -> str:
    """It never ends inside a tag, although most tags begin alike."""
    pairs = zip(_UNIT.findall(one), _UNIT.findall(other), strict=False)
    return "".join(unit for unit, _ in takewhile(lambda pair: pair[0] == pair[1], pairs))


async def tags_in_template(render: Callable[[Chat], Awaitable[str]], chat: Chat) -> Tags:
    """`chat` names the template and its variables. Raises RequestError if that shows no turns."""

    async def around(*roles: str, opens_reply: bool = False) -> list[str]:
        messages = [{"role": role, "content": _MARK} for role in roles]
        probe = replace(chat, messages=messages, continue_assistant_turn=False, add_generation_prompt=opens_reply)
        gaps = (await render(probe)).split(_MARK)
        if len(gaps) != len(roles) + 1:
            raise RequestError("the chat template does not show each turn once")
        return gaps

    _, to_assistant, to_user, to_reply = await around("user", "assistant", "user", opens_reply=True)
    user_end = _common_start((await around("user"))[-1], to_assistant)
    # Some templates end a chat's last reply in another way than the earlier ones.
    assistant_end = _common_start((await around("user", "assistant"))[-1], to_user) or _common_start(user_end, to_user)
    user_start = to_user.removeprefix(assistant_end)
    try:
        system_start, from_system, _ = await around("system", "user")
    except RequestError:
        system_start, from_system = user_start, ""
    # A template without a system role puts that text into the user's turn.
    has_system_role = from_system.endswith(user_start)
    return Tags(
        system_start=system_start if has_system_role else user_start,
        system_end=from_system.removesuffix(user_start) if has_system_role else user_end,
        user_start=user_start,
        user_end=user_end,
        assistant_start=to_assistant.removeprefix(user_end),
        assistant_end=assistant_end,
        assistant_gen=to_reply.removeprefix(user_end),
    )
