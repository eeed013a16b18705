"""What the command line adds to every request."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from kcpp.engine.bans import Ban
from kcpp.engine.generation_settings import GenerationSettings
from kcpp.engine.values import Prompt, Request

_DEBUG_SCORES = {"top_logprobs": 5, "post_sampling_probs": True, "echo": False}


@dataclass(frozen=True)
class RequestDefaults:
    """`settings` give way to the request's own. `forced` and `length_limit` do not."""

    settings: GenerationSettings = field(default_factory=GenerationSettings)
    bans: Sequence[str | Ban] = ()
    shows_candidates: bool = False
    forced: Mapping[str, Any] = field(default_factory=dict)
    length_limit: int = 0

    def enforced(self, settings: GenerationSettings) -> GenerationSettings:
        update = dict(self.forced)
        if update.keys() & {"grammar", "json_schema"}:
            update = {"grammar": "", "json_schema": None} | update
        if 0 < self.length_limit < update.get("max_length", settings.max_length):
            update["max_length"] = self.length_limit
        return settings.model_copy(update=update) if update else settings

    def request(self, prompt: Prompt, settings: GenerationSettings, grammar_prefix: str = "") -> Request:
        settings = self.enforced(settings)
        if self.shows_candidates and not settings.wants_scores:
            settings = settings.model_copy(update=_DEBUG_SCORES)
        return Request(prompt, settings, standing_bans=self.bans, grammar_prefix=grammar_prefix)
