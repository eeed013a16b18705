"""The `reasoning` object of the Responses API, which routers' clients send to chat completions too."""

from typing import Any

from pydantic import Field

from kcpp._settings import INT32_MAX, Settings
from kcpp.dialect.parts import Part
from kcpp.engine.generation_settings import ReasoningEffort


class _Reasoning(Part):
    effort: ReasoningEffort = ""
    max_tokens: int | None = Field(None, ge=0, le=INT32_MAX)
    enabled: bool | None = None
    summary: str = ""


class ReasoningField(Settings):
    reasoning: _Reasoning = _Reasoning()
    """Its `effort` is `reasoning_effort`, `max_tokens` is `reasoning_budget`, and `enabled` is `enable_thinking`."""

    def as_fields(self) -> dict[str, Any]:
        fields = {
            "reasoning_effort": self.reasoning.effort or None,
            "reasoning_budget": self.reasoning.max_tokens,
            "enable_thinking": self.reasoning.enabled,
        }
        return {name: value for name, value in fields.items() if value is not None}
