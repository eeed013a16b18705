"""KoboldCpp's chat adapter: a flat object with the tags around each role's turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

from kcpp._errors import RequestError
from kcpp._settings import Settings
from kcpp.engine.generation_settings import GenerationSettings

_REQUEST_DEFAULTS = ("max_length", "temperature", "top_k", "top_p", "min_p", "rep_pen")
_JINJA_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"})


class Tags(Settings):
    """What an adapter leaves out is as in Alpaca's format."""

    chat_start: str = ""
    system_start: str = "\n### Instruction:\n"
    system_end: str = ""
    user_start: str = "\n### Instruction:\n"
    user_end: str = ""
    assistant_start: str = "\n### Response:\n"
    assistant_end: str = ""
    assistant_gen: str | None = None
    tools_start: str = ""
    tools_end: str = ""

    def start(self, role: str) -> str:
        return str(getattr(self, f"{role}_start"))

    def end(self, role: str) -> str:
        return str(getattr(self, f"{role}_end"))

    def length_around(self, role: str) -> int:
        """At most: any message but the assistant's may become a user's turn, or begin like a tool's result."""
        own = ("system",) if role in ("system", "developer") else ()
        roles = ("assistant",) if role == "assistant" else ("user", "tools", *own)
        return max(len(self.start(each)) + len(self.end(each)) for each in roles)

    @property
    def reply_start(self) -> str:
        return self.assistant_start if self.assistant_gen is None else self.assistant_gen

    def as_jinja(self) -> str:
        def literal(text: str) -> str:
            return '{{ "' + text.translate(_JINJA_ESCAPES) + '" }}'

        def turn(role: str) -> str:
            return literal(self.start(role)) + "{{ message.content }}" + literal(self.end(role))

        # For a template without a call syntax, the engine has made tool results into a user's turn.
        results = (
            f"{{% elif message.content.startswith('<tool_response>') %}}{turn('tools')}" if self.tools_start else ""
        )
        return (
            f"{literal(self.chat_start)}{{% for message in messages %}}"
            f"{{% if message.role == 'system' %}}{turn('system')}"
            f"{{% elif message.role == 'assistant' %}}{turn('assistant')}"
            f"{results}"
            f"{{% else %}}{turn('user')}{{% endif %}}{{% endfor %}}"
            f"{{% if add_generation_prompt %}}{literal(self.reply_start)}{{% endif %}}"
        )


@dataclass(frozen=True)
class Adapter:
    tags: Tags
    defaults: GenerationSettings = GenerationSettings()  # noqa: RUF009

    @classmethod
    def parse(cls, given: Any) -> Self:
        """Other keys are ignored, but an object with none of ours is some other kind of file."""
        if not isinstance(given, dict) or given.keys().isdisjoint([*Tags.model_fields, *_REQUEST_DEFAULTS]):
            raise RequestError('should be an adapter, like {"user_start": "...", "assistant_start": "..."}')
        return cls(Tags.parse(given), GenerationSettings.parse({name: given.get(name) for name in _REQUEST_DEFAULTS}))

    def fill_in(self, settings: GenerationSettings, is_chat: bool) -> GenerationSettings:
        """Its values count where neither the request nor --gendefaults has one."""
        names = self.defaults.model_fields_set - settings.model_fields_set - (set() if is_chat else {"max_length"})
        return settings.model_copy(update={name: getattr(self.defaults, name) for name in names})


class _Entry(Settings):
    search: list[str]
    adapter: dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """An adapter for the models whose chat template holds all of `search`."""

    search: Sequence[str]
    adapter: Adapter


def candidates_in(given: Any) -> list[Candidate]:
    """An adapter file holds one adapter, or a list to choose from."""
    if not isinstance(given, list):
        return [Candidate((), Adapter.parse(given))]
    candidates = []
    for number, item in enumerate(given, 1):
        try:
            if not isinstance(item, dict):
                raise RequestError('should be like {"search": ["..."], "adapter": {...}}')
            entry = _Entry.parse(item)
            candidates.append(Candidate(entry.search, Adapter.parse(entry.adapter)))
        except RequestError as error:
            raise RequestError(f"entry {number}: {error}") from None
    return candidates
