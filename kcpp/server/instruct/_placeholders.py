"""Instruct placeholders such as {{[INPUT]}}, which let a client write a prompt without knowing the model's tags."""

import re
from collections.abc import Sequence

from kcpp.server.instruct._adapter import Tags

_PLACEHOLDER = re.compile(r"\{\{\[(SYSTEM|INPUT|OUTPUT)(_END)?\]\}\}")
_ROLES = {"SYSTEM": "system", "INPUT": "user", "OUTPUT": "assistant"}


def has_placeholders(*texts: str) -> bool:
    return any(map(_PLACEHOLDER.search, texts))


def replace_placeholders(memory: str, prompt: str, tags: Tags) -> tuple[str, str]:
    """Unless the prompt ends its turns itself, each placeholder first ends the turn before it."""
    ends_are_given = "{{[INPUT_END]}}" in prompt or "{{[OUTPUT_END]}}" in prompt
    remaining = len(_PLACEHOLDER.findall(memory)) + len(_PLACEHOLDER.findall(prompt))
    open_role = ""

    def tag_for(placeholder: re.Match[str]) -> str:
        nonlocal remaining, open_role
        remaining -= 1
        role = _ROLES[placeholder[1]]
        if placeholder[2]:
            return tags.end(role) if ends_are_given else ""
        start = tags.reply_start if role == "assistant" and not remaining else tags.start(role)
        # Clients cut the front off a long story, so text before a first OUTPUT is the rest of a user's turn.
        ended, open_role = open_role or ("user" if role == "assistant" else ""), role
        return start if ends_are_given or not ended else tags.end(ended) + start

    return _PLACEHOLDER.sub(tag_for, memory), _PLACEHOLDER.sub(tag_for, prompt)


def replace_in_stops(stops: Sequence[str], tags: Tags) -> list[str]:
    def replaced(stop: str) -> str:
        if not (placeholder := _PLACEHOLDER.fullmatch(stop.strip())):
            return stop
        role = _ROLES[placeholder[1]]
        return (tags.end(role) if placeholder[2] else tags.start(role)).strip()

    return [stop for stop in map(replaced, stops) if stop]
